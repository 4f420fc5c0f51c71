package jobenv

import (
	_ "embed"
	"errors"

	"github.com/kballard/go-shellquote"
)

//go:embed modules.sh
var moduleLoader string

// ModuleLines returns the shell lines that load the recipe's modules. They run before its setup lines, in the same shell.
func (e Env) ModuleLines() ([]string, error) {
	if len(e.Spec.GetModules()) == 0 {
		return nil, nil
	}
	scripts := e.Node.Host.ModuleScripts()
	if len(scripts) == 0 {
		return nil, errors.New("the node no longer has a module system")
	}
	var lines []string
	if searched := e.Node.Host.Getenv("MODULEPATH"); searched != "" {
		lines = append(lines, "export MODULEPATH="+shellquote.Join(searched))
	}
	lines = append(lines, moduleLoader, "kiln_init_modules "+shellquote.Join(scripts...), "kiln_load_modules "+shellquote.Join(e.Spec.GetModules()...))
	for variable, path := range e.compilers() { // The target's choice goes before a module's.
		lines = append(lines, "export "+variable+"="+shellquote.Join(path))
	}
	return lines, nil
}
