package probe

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// files are a fixture tree. "-> TARGET" is a symlink.
type files map[string]string

func (f files) write(t *testing.T, root string) {
	t.Helper()
	for name, text := range f {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o777)
		if target, isLink := strings.CutPrefix(text, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o777)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (f files) machine(t *testing.T, arch string) *kilnv1.Machine {
	t.Helper()
	root := t.TempDir()
	f.write(t, root)
	env := map[string]string{"PATH": "/usr/bin", "CUDA_HOME": "/conda"}
	return hostAt(root, arch, env).Machine(t.Context())
}

func hostAt(root, arch string, env map[string]string) Host {
	return Host{Files: rootfs.Of(root), Arch: arch, LookupEnv: func(name string) (string, bool) { value, isSet := env[name]; return value, isSet },
		Run: func(ctx context.Context, argv ...string) string {
			return programOutput(ctx, append([]string{root + argv[0]}, argv[1:]...)...)
		}}
}

func expectSDKs(t *testing.T, tree files, want ...string) {
	t.Helper()
	machine := tree.machine(t, "x86_64")
	var got []string
	for _, sdk := range machine.GetSdks() {
		got = append(got, sdk.GetName()+" "+sdk.GetVersion()+" "+sdk.GetPath())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryCUDAToolkitIsFoundOnce(t *testing.T) {
	expectSDKs(t, files{
		"usr/local/cuda-12.4/version.json":                              `{"cuda": {"version": "12.4.1"}, "cuda_nvcc": {"version": "12.4.131"}}`,
		"usr/local/cuda-12.4/include/cuda.h":                            "#define CUDA_VERSION 12040",
		"usr/local/cuda-12":                                             "-> cuda-12.4",
		"usr/local/cuda":                                                "-> cuda-12",
		"usr/local/cuda-10.2/version.txt":                               "CUDA Version 10.2.89\r\n",
		"usr/local/cuda-10.2/bin/nvcc":                                  "",
		"usr/local/cuda-11.0/doc/left-over":                             "",
		"opt/nvidia/hpc_sdk/Linux_x86_64/24.5/cuda/11.8/include/cuda.h": "#define CUDA_VERSION 11080",
		"conda/targets/sbsa-linux/include/cuda.h":                       "#define CUDA_VERSION 13010",
		"usr/bin/nvcc":                                                  "#!/bin/sh\necho '#$ TOP=/site/cuda/bin/..' >&2; exit 1",
		"site/cuda/include/cuda.h":                                      "#define CUDA_VERSION 12100",
	},
		"cuda 10.2.89 /usr/local/cuda-10.2", "cuda 12.4.1 /usr/local/cuda-12.4", "cuda 11.8 /opt/nvidia/hpc_sdk/Linux_x86_64/24.5/cuda/11.8",
		"cuda 13.1 /conda", "cuda 12.10 /site/cuda")
}

func TestDOCAVersionFromEachSource(t *testing.T) {
	for path, text := range map[string]string{
		"VERSION":              "2.7.0085\n",
		"applications/VERSION": "2.7.0085",
		"lib/aarch64-linux-gnu/pkgconfig/doca-common.pc": "Name: doca-common\nVersion: 2.7.0085\n",
		"lib64/pkgconfig/doca-common.pc":                 "Version: 2.7.0085\n",
		"include/doca_version.h":                         `#define DOCA_VERSION_STRING "2.7.0085"`,
	} {
		expectSDKs(t, files{"opt/mellanox/doca/include/doca_error.h": "", "opt/mellanox/doca/" + path: text}, "doca 2.7.0085 /opt/mellanox/doca")
	}
	expectSDKs(t, files{"opt/mellanox/doca/tools/firmware": ""})
}

func TestOnlyADPUIsABlueField(t *testing.T) {
	const product = "sys/class/dmi/id/product_name"
	for _, c := range []struct {
		arch string
		tree files
		want string
	}{
		{"aarch64", files{product: "BlueField-3 SmartNIC Main Card\n"}, "3"},
		{"aarch64", files{product: "BlueField SoC\n", "sys/bus/acpi/devices/MLNXBF22:00/hid": ""}, "2"},
		{"aarch64", files{product: "BlueField SoC\n", "sys/bus/acpi/devices/MLNXBF02:00/hid": ""}, "1"},
		{"aarch64", files{product: "BlueField SoC\n"}, "unknown"},
		{"aarch64", files{product: "Grace Hopper", "opt/mellanox/doca/include/doca_error.h": "", "etc/mlnx-release": "DOCA"}, ""},
		{"x86_64", files{product: "PowerEdge", "sys/bus/pci/devices/0000:03:00.0/device": "0xa2dc"}, ""},
	} {
		if machine := c.tree.machine(t, c.arch); machine.GetLabels()["bluefield"] != c.want {
			t.Errorf("%v: got %v", c.tree, machine.GetLabels())
		}
	}
}

func TestSystemAndTools(t *testing.T) {
	says := func(text string) string { return "#!/bin/sh\necho '" + text + "'" }
	machine := files{
		"etc/os-release":                     "ID_LIKE=fedora\nID=\"rhel\"\nVERSION_ID=\"8.9\"\n",
		"proc/meminfo":                       "MemTotal:       16777216 kB\n",
		"proc/self/cgroup":                   "0::/slurm/job\n",
		"sys/fs/cgroup/slurm/memory.max":     "4294967296\n",
		"sys/fs/cgroup/slurm/job/memory.max": "max\n",
		"usr/bin/gcc":                        says("gcc (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0"),
		"usr/bin/gcc-9":                      says("gcc-9 (GCC) 9.2.1 20191120"),
		"usr/bin/nvcc":                       says("Cuda compilation tools, release 12.4, V12.4.131"),
		"usr/bin/xlc":                        says("IBM XL C/C++ for Linux, V16.1.1 (5725-C73)"),
		"usr/bin/automake":                   says("automake (GNU automake) 1.16.1"),
	}.machine(t, "ppc64le")
	var tools []string
	for _, tool := range machine.GetTools() {
		tools = append(tools, tool.GetName()+" "+tool.GetVersion())
	}
	if want := []string{"gcc 11.4.0", "nvcc 12.4.131", "xlc 16.1.1", "automake 1.16.1", "gcc-9 9.2.1"}; !slices.Equal(tools, want) {
		t.Errorf("got %q", tools)
	}
	if machine.GetOs() != "rhel-8.9" || machine.GetMemoryBytes() != 4<<30 || machine.GetCores() < 1 {
		t.Errorf("got %v", machine)
	}
}

func TestToolchainIdentity(t *testing.T) {
	for path, matters := range map[string]bool{
		"var/lib/dpkg/status": true, "usr/bin/gcc": true, "usr/local/include/deep/er/x.h": true, "usr/local/lib/libx.so": true,
		"usr/bin/vim": false, "usr/local/lib/python3/x.py": false,
	} {
		root := t.TempDir()
		host := Host{Files: rootfs.Of(root)}
		files{path: "old"}.write(t, root)
		before := host.ToolchainIdentity("/usr/bin")
		files{path: "newer"}.write(t, root)
		if changed := host.ToolchainIdentity("/usr/bin") != before; changed != matters {
			t.Errorf("%s: changed is %v", path, changed)
		}
	}
}

func TestHPCXIsFoundWithItsVersion(t *testing.T) {
	expectSDKs(t, files{
		"opt/hpcx-v2.9.0-gcc-x86_64/hpcx-init.sh": "", "opt/hpcx-v2.9.0-gcc-x86_64/ompi/lib/libmpi.so": "",
		"opt/hpcx-new/VERSION": "HPC-X v2.20\nucx-39c8f9b  1.17.0\n", "opt/hpcx-new/ucx/lib/libucp.so": "",
		"opt/hpcx": "-> hpcx-new", "opt/hpcx-v2.21.tbz": "",
	}, "hpcx 2.20 /opt/hpcx-new", "hpcx 2.9.0 /opt/hpcx-v2.9.0-gcc-x86_64")
}

func TestAToolsetIsACompiler(t *testing.T) {
	machine := files{"opt/rh/gcc-toolset-12/root/usr/bin/gcc": "#!/bin/sh\necho 'gcc (GCC) 12.2.1 20221121 (Red Hat 12.2.1-7)'"}.machine(t, "ppc64le")
	if tools := machine.GetTools(); len(tools) != 1 || tools[0].GetName() != "gcc-toolset-12" || tools[0].GetVersion() != "12.2.1" {
		t.Errorf("got %v", tools)
	}
}

func TestTheStampChangesWithWhatALookWouldFind(t *testing.T) {
	root := t.TempDir()
	host := hostAt(root, "x86_64", map[string]string{"PATH": "/usr/bin"})
	for _, added := range []string{
		"usr/bin/gcc", "usr/local/cuda-12.4/bin/nvcc", "usr/local/cuda-12.4/version.json", "opt/mellanox/doca/VERSION", "opt/hpcx/VERSION",
		"given/VERSION", "etc/profile.d/lmod.sh", "dev/nvidia0", "dev/infiniband/uverbs0",
	} {
		before := host.Stamp(nil, []string{"/given"})
		if (files{"var/log/" + added: ""}).write(t, root); host.Stamp(nil, []string{"/given"}) != before {
			t.Error("the stamp has changed for nothing")
		}
		if (files{added: ""}).write(t, root); host.Stamp(nil, []string{"/given"}) == before {
			t.Errorf("the stamp misses %s", added)
		}
	}
}
