package sdk

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/analysis/finding"
)

var driverLibraries = []string{"libcuda.so", "libnvidia-ml.so"}

func (r *Report) stubsWithoutDriver() (stubs []string) {
	dirs := []string{"lib64", "lib"}
	for _, target := range cudaTargets(r.host.Arch) {
		dirs = append(dirs, target+"/lib")
	}
	for _, library := range driverLibraries {
		at := slices.IndexFunc(dirs, func(dir string) bool { return r.has(filepath.Join(dir, "stubs", library)) })
		if at >= 0 && !r.host.hasDriverLibrary(library+".1") {
			stubs = append(stubs, filepath.Join(dirs[at], "stubs", library))
		}
	}
	return stubs
}

func (h Host) hasDriverLibrary(name string) bool {
	return slices.ContainsFunc(append(elfcheck.SystemLibraryDirs(h.Files, h.Arch), probe.ContainerDriverLibraryDirs...), func(dir string) bool {
		resolved, err := h.Files.Resolve(filepath.Join(dir, name))
		return err == nil && filepath.Base(filepath.Dir(resolved)) != "stubs"
	})
}

func (r *Report) driverFault() fault {
	var names []string
	for _, stub := range r.stubs {
		names = append(names, filepath.Base(stub)+".1")
	}
	return fault{
		kind: finding.DriverStubOnly, severity: finding.Note, subject: names[0], traits: names[:1], evidence: r.stubs,
		wrong:       r.label + " has only stubs for " + strings.Join(names, " and ") + ", and the host has no driver to provide more",
		consequence: "code that uses the driver links here, but does not start",
		repaired:    "the job was given links to the stubs, so its programs link and start, but find no GPU",
		remedy:      "Compiling needs no driver. To run on a GPU, install the NVIDIA driver, or ask for a node with 'gpus: 1'.",
	}
}

// linkDriver puts the linker's names and the loader's names into separate directories.
// A build makes run paths only of directories that it links from, so the loader never takes a stub for the driver.
func (r *Report) linkDriver(dir string) ([]SearchPath, error) {
	var paths []SearchPath
	for _, use := range []struct{ variable, dir, suffix string }{{"LIBRARY_PATH", "link", ""}, {"LD_LIBRARY_PATH", "load", ".1"}} {
		links := filepath.Join(dir, use.dir)
		if err := os.MkdirAll(links, 0o777); err != nil {
			return nil, err
		}
		for _, stub := range r.stubs {
			if err := os.Symlink(r.full(stub), filepath.Join(links, filepath.Base(stub)+use.suffix)); err != nil {
				return nil, err
			}
		}
		paths = append(paths, SearchPath{use.variable, []string{links}})
	}
	return paths, nil
}
