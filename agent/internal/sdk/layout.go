package sdk

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/recipe"
)

// layout is where an SDK keeps the files that configure scripts look for in lib/ and include/. Names are relative to the SDK.
type layout struct {
	libraryDir string
	// includeDir is empty if the headers are in include/.
	includeDir string
	// overlooked are some of the files that a script will miss.
	overlooked []string
}

// libraryDirs are the places for an architecture's libraries below a prefix.
func libraryDirs(arch string) []string {
	return []string{"lib", "lib/" + recipe.Triplet(arch), "lib64"}
}

// cudaTargets are the places of a toolkit's include and lib for an architecture.
func cudaTargets(arch string) []string {
	if arch == "aarch64" {
		return []string{"targets/sbsa-linux", "targets/aarch64-linux"}
	}
	return []string{"targets/" + arch + "-linux"}
}

func (r *Report) oddLayout(isCUDA bool) *layout {
	if r.root == "/usr" || r.root == "/" {
		return nil // The compiler knows its way around the system.
	}
	searched := []string{"lib"}
	if isCUDA {
		searched = append(searched, "lib64")
	}
	for _, dir := range libraryDirs(r.host.Arch) {
		if overlooked := r.notIn(searched, dir+"/lib*.so", dir+"/lib*.a"); len(overlooked) > 0 {
			return &layout{libraryDir: dir, overlooked: overlooked}
		}
	}
	for _, target := range cudaTargets(r.host.Arch) {
		headers := r.notIn([]string{"include"}, target+"/include/cuda.h", target+"/include/cuda_runtime.h")
		l := &layout{libraryDir: target + "/lib", overlooked: append(headers, r.notIn(searched, target+"/lib/lib*.so", target+"/lib/lib*.a")...)}
		if len(headers) > 0 {
			l.includeDir = target + "/include"
		}
		if len(l.overlooked) > 0 {
			return l
		}
	}
	return nil
}

// notIn returns the files that match, and for which none of dirs has a file of the same name.
func (r *Report) notIn(dirs []string, patterns ...string) []string {
	return slices.DeleteFunc(r.glob(patterns...), func(name string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return r.has(filepath.Join(dir, filepath.Base(name))) })
	})
}

func (r *Report) layoutFault() fault {
	l, libraries := r.layout, r.full(r.layout.libraryDir)
	first := filepath.Base(l.overlooked[0])
	f := fault{
		kind: finding.SDKLibdir, severity: finding.Warning, subject: l.libraryDir, traits: []string{first}, evidence: l.overlooked,
		wrong:       fmt.Sprintf("%s keeps libraries in %s, not in lib", r.label, l.libraryDir),
		consequence: "a configure script that is given only its root will miss them",
		repaired:    "they were put on the job's search paths",
	}
	flags := fmt.Sprintf(`LDFLAGS="-L%s -Wl,-rpath,%[1]s"`, libraries)
	if l.includeDir != "" {
		f.wrong = fmt.Sprintf("%s keeps headers and libraries in %s, not in include and lib64", r.label, filepath.Dir(l.libraryDir))
		flags = "CPPFLAGS=-I" + r.full(l.includeDir) + " " + flags
	}
	f.remedy = fmt.Sprintf("Teach configure to look in %s, or pass it %s.", libraries, flags)
	return f
}

// layoutPaths gives the linker home's directories, which have the corrected files, and the loader the SDK's own.
func (r *Report) layoutPaths(home string) []SearchPath {
	l := r.layout
	paths := []SearchPath{
		{"LIBRARY_PATH", []string{filepath.Join(home, l.libraryDir)}},
		{"LD_LIBRARY_PATH", []string{r.full(l.libraryDir)}},
	}
	if l.includeDir != "" {
		paths = append(paths, SearchPath{"CPATH", []string{r.full(l.includeDir)}})
	}
	if dir := filepath.Join(home, l.libraryDir, "pkgconfig"); r.host.Files.IsDir(dir) {
		paths = append(paths, SearchPath{"PKG_CONFIG_PATH", []string{dir}})
	}
	return paths
}
