package sdk

import (
	"os"
	"path/filepath"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	refused  = "error cuda-host-compiler"
	stubOnly = "note driver-stub-only"
)

func tool(name, version string) *kilnv1.Tool {
	return &kilnv1.Tool{Name: name, Version: version, Path: "/usr/bin/" + name}
}

func TestHostCompilerByRelease(t *testing.T) {
	for _, c := range []struct {
		cuda, gcc string
		want      []string
	}{
		{"11080", "12.2.0", []string{refused}}, {"12030", "12.9", nil}, {"12030", "13.1", []string{refused}}, {"12040", "13.1", nil},
		{"12090", "15.1", []string{refused}}, {"13000", "15.1", nil}, {"99000", "40.1", nil}, {"12000", "", nil},
	} {
		s := newStandIn(t)
		s.host.Tools = []*kilnv1.Tool{tool("gcc", c.gcc)}
		s.write("include/cuda.h", "#define CUDA_VERSION "+c.cuda+"\n")
		s.examine() // Headers alone refuse nothing.
		s.touch("bin/nvcc")
		s.examine(c.want...)
	}
}

func TestOlderCompilerIsChosen(t *testing.T) {
	s := newStandIn(t)
	s.touch("bin/nvcc")
	s.write("include/cuda.h", "#define CUDA_VERSION 13000\n")
	s.write("include/crt/host_config.h", "#if __GNUC__ > 3\n#define X\n#endif\n#if __GNUC__ > 12\n\n#error -- unsupported GNU version!\n#endif\n")
	s.host.Tools = []*kilnv1.Tool{tool("gcc", "14.2"), tool("g++", "14.2"), tool("gcc-12", "12.3"), tool("g++-13", "13.1")}
	repair := s.repair(s.examine(refused), true, "warning cuda-host-compiler")
	s.contains(repair.Findings[0].GetRemedy(), "Install g++-12")
	if len(repair.Defaults) > 0 {
		t.Errorf("defaults without a compiler that will do: %v", repair.Defaults)
	}

	s.host.Tools = append(s.host.Tools, tool("g++-10", "10.5"), tool("g++-11", "11.4"), tool("g++-9", "9.5"))
	repair = s.repair(s.examine(refused), true, "warning cuda-host-compiler")
	s.equal("the default", repair.Defaults[0].GetName()+"="+repair.Defaults[0].GetValue(), "NVCC_PREPEND_FLAGS=-ccbin /usr/bin/g++-11")
	s.contains(repair.Findings[0].GetSummary(), "/usr/bin/g++-11")
}

func TestStubsStandInOnlyForWhatTheHostLacks(t *testing.T) {
	s := newStandIn(t)
	s.touch("lib64/stubs/libcuda.so", "lib64/stubs/libnvidia-ml.so", filepath.Join(s.root, "opt/driver/libnvidia-ml.so.1"))
	s.write(filepath.Join(s.root, "etc/ld.so.conf"), "/opt/driver\n")
	driver := filepath.Join(s.root, "opt/driver/libcuda.so.1")
	s.must(os.Symlink(s.path("lib64/stubs/libcuda.so"), driver))
	repair := s.repair(s.examine(stubOnly), true, stubOnly)
	for variable, want := range map[string]string{"LIBRARY_PATH": "libcuda.so", "LD_LIBRARY_PATH": "libcuda.so.1"} {
		if entries, err := os.ReadDir(searched(repair, variable)); err != nil || len(entries) != 1 || entries[0].Name() != want {
			t.Errorf("%s has %v, want only %s: %v", variable, entries, want, err)
		}
	}

	s.must(os.Remove(driver))
	s.touch(driver)
	s.examine()
}
