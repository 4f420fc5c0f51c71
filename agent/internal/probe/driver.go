package probe

import (
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/analysis/elfcheck"
)

// ContainerDriverDir is where container runtimes put the NVIDIA driver, and where NVIDIA's images look for it.
const ContainerDriverDir = "/usr/local/nvidia"

// ContainerDriverLibraryDirs are where a container's runtime puts the driver's libraries. It names them only in LD_LIBRARY_PATH.
var ContainerDriverLibraryDirs = []string{ContainerDriverDir + "/lib64", ContainerDriverDir + "/lib", "/.singularity.d/libs"}

var (
	driverLibraries = []string{"libcuda.so*", "libcudadebugger.so*", "libnvidia-*.so*"}
	driverPrograms  = []string{"nvidia-smi", "nvidia-cuda-mps-control", "nvidia-cuda-mps-server"}
)

// DriverFile is a file of the NVIDIA driver.
type DriverFile struct {
	// Name is its place below ContainerDriverDir, and Path its real place on the host.
	Name, Path string
}

// Driver returns the user-space part of the host's NVIDIA driver, which must match its kernel module.
func (h Host) Driver() (files []DriverFile) {
	add := func(dir, path string) {
		file := DriverFile{Name: dir + "/" + filepath.Base(path)}
		file.Path, _ = h.Files.Resolve(path)
		if file.Path != "" && filepath.Base(filepath.Dir(file.Path)) != "stubs" && !slices.ContainsFunc(files, func(f DriverFile) bool { return f.Name == file.Name }) {
			files = append(files, file)
		}
	}
	for _, dir := range slices.Concat(filepath.SplitList(h.Getenv("LD_LIBRARY_PATH")), elfcheck.SystemLibraryDirs(h.Files, h.Arch), ContainerDriverLibraryDirs) {
		if len(files) == 0 && filepath.IsAbs(dir) && h.Files.Exists(dir+"/libcuda.so.1") { // Another directory may have a 32-bit driver.
			for _, path := range h.Files.Glob(dir, driverLibraries...) {
				add("lib64", path)
			}
		}
	}
	for _, name := range driverPrograms {
		if path := h.Files.LookPath(h.Getenv("PATH"), name); path != "" && len(files) > 0 {
			add("bin", path)
		}
	}
	return files
}
