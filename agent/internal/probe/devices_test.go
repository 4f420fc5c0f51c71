package probe

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const nvidiaSMI = `#!/bin/sh
echo 'WARNING: infoROM is corrupted <at gpu 0000:3B:00.0>
<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
	<gpu id="00000000:3B:00.0"><product_name>Tesla V100</product_name><uuid>GPU-aa11</uuid><minor_number>2</minor_number></gpu>
	<gpu id="00000000:5E:00.0"><product_name>NVIDIA A100</product_name><mig_mode><current_mig>Disabled</current_mig></mig_mode>
		<uuid>GPU-bb22</uuid><minor_number>0</minor_number></gpu>
	<gpu id="00000000:86:00.0"><product_name>NVIDIA A100</product_name><mig_mode><current_mig>Enabled</current_mig></mig_mode>
		<uuid>GPU-cc33</uuid><minor_number>1</minor_number></gpu>
</nvidia_smi_log>'`

func describe(devices []*kilnv1.Device) (list []string) {
	for _, device := range devices {
		list = append(list, fmt.Sprint(device.GetId(), " ", device.GetModel(), " ", device.GetPaths()[0]))
	}
	return list
}

func TestOnlyTheAgentsOwnGPUsAreOffered(t *testing.T) {
	root := t.TempDir()
	files{"bin/nvidia-smi": nvidiaSMI}.write(t, root)
	const v100, a100 = "GPU-aa11 Tesla V100 /dev/nvidia2", "GPU-bb22 NVIDIA A100 /dev/nvidia0"
	for variable, want := range map[string][]string{
		"OTHER=":                  {v100, a100},
		"SLURM_JOB_ID=7":          nil,
		VisibleGPUs + "=":         nil,
		VisibleGPUs + "=1":        {a100},
		VisibleGPUs + "=GPU-bb,0": {a100, v100},
		VisibleGPUs + "=0,9,1":    {v100},
		VisibleGPUs + "=0,0":      {v100},
		VisibleGPUs + "=-1":       nil,
	} {
		name, value, _ := strings.Cut(variable, "=")
		if got := describe(hostAt(root, "x86_64", map[string]string{"PATH": "/bin", name: value}).gpus(t.Context())); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", variable, got, want)
		}
	}
}

func TestAnRDMADeviceNeedsItsNode(t *testing.T) {
	machine := files{
		"sys/class/infiniband_verbs/uverbs0/ibdev": "mlx5_1\n", "sys/class/infiniband_verbs/uverbs1/ibdev": "mlx5_0\n",
		"sys/class/infiniband/mlx5_0/hca_type": "MT4123\n", "dev/infiniband/uverbs1": "",
		"usr/bin/nvidia-smi": "#!/bin/sh\necho NVIDIA-SMI has failed; exit 9",
	}.machine(t, "x86_64")
	if got := describe(append(machine.GetGpus(), machine.GetRdmaDevices()...)); !slices.Equal(got, []string{"mlx5_0 MT4123 /dev/infiniband/uverbs1"}) {
		t.Errorf("got %q", got)
	}
}

func TestAGPUIsOfferedOnlyWhereCUDACanStart(t *testing.T) {
	for helper, gpus := range map[string]int{"#!/bin/sh\nexit 1": 0, "#!/bin/sh\n: >${0%/usr/*}/dev/nvidia-uvm": 2} {
		machine := files{"usr/bin/nvidia-smi": nvidiaSMI, "usr/bin/nvidia-modprobe": helper, "dev/nvidiactl": ""}.machine(t, "x86_64")
		if len(machine.GetGpus()) != gpus || (len(machine.GetFindings()) == 1) != (gpus == 0) {
			t.Errorf("%q: got %v and %v", helper, machine.GetGpus(), machine.GetFindings())
		}
	}
}
