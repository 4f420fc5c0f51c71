package jobenv

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/recipe/compiler"
)

// compilers returns the paths of the compilers that the job was assigned, as CC, CXX and FC. A language may have none.
func (e Env) compilers() Variables {
	cc := e.Assignment.GetCompiler().GetPath()
	if cc == "" {
		return nil
	}
	paths := Variables{"CC": cc}
	cxx, fortran := compiler.Siblings(filepath.Base(cc))
	for variable, names := range map[string][]string{"CXX": cxx, "FC": fortran} {
		for _, name := range slices.Backward(names) {
			if path := e.Files.LookPath(filepath.Dir(cc), name); path != "" {
				paths[variable] = path
			}
		}
	}
	return paths
}

// AddCompilers sets CC, CXX and FC in v. It also puts a gcc-toolset on the PATH, so that its assembler and linker are used.
func (e Env) AddCompilers(v Variables, notef func(format string, args ...any)) error {
	tool := e.Assignment.GetCompiler()
	if tool == nil {
		return nil
	}
	if !e.Files.Exists(tool.GetPath()) {
		return fmt.Errorf("the node no longer has the compiler %s", tool.GetPath())
	}
	dir := filepath.Dir(tool.GetPath())
	if !slices.ContainsFunc(filepath.SplitList(v["PATH"]), func(entry string) bool { return filepath.Clean(entry) == dir }) {
		v.Prepend("PATH", dir)
	}
	maps.Copy(v, e.compilers())
	notef("compiler: %s %s", tool.GetPath(), tool.GetVersion())
	if v["CXX"] == "" {
		notef("it has no C++ compiler beside it, so CXX is not set")
	}
	return nil
}

// shortenCompilers drops a compiler's directory if the PATH finds the same program, since only then can ccache intercept it.
func (e Env) shortenCompilers(v Variables) {
	for variable, path := range e.compilers() {
		if name := filepath.Base(path); v[variable] == path && e.Files.LookPath(v["PATH"], name) == path {
			v[variable] = name
		}
	}
}
