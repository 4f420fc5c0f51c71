name: checksum
targets:
  host: {arch: x86_64}
  dpu: {arch: aarch64, labels: {bluefield: "*"}}
runs:
  offload:
    nodes: {host: 1, dpu: 1}
    same: chassis   # start both agents with the same --label chassis=NAME
    services:
      dpu: {command: checksum serve 7100 /tmp/ready, ready: test -e /tmp/ready}
    command: checksum ask $KILN_ADDRESSES_DPU 7100
    timeout: 2m
