package job

import (
	"context"
	"os"
	"slices"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
)

// A site's scripts expect a shell that continues after an error, so only the status of each setup line counts.
const setupScript = `kiln_dump=$1; shift; kiln_lines=("$@"); set --
for kiln_line in "${kiln_lines[@]}"; do eval "$kiln_line" || exit; done
/usr/bin/env -0 >"$kiln_dump"`

const environmentDump = ".kiln-environment"

// runSetup loads the recipe's modules and runs its setup lines in one shell.
// It returns the resulting variables, or the given ones after an error.
func (p *pass) runSetup(ctx context.Context, variables jobenv.Variables) (jobenv.Variables, error) {
	modules, err := p.env.ModuleLines()
	if err != nil {
		return variables, err
	}
	argv := slices.Concat([]string{"bash", "-o", "pipefail", "-c", setupScript, recipe.StepSetup, p.env.Places.Temp + "/" + environmentDump},
		modules, p.env.Spec.GetSetup())
	h := &host{pass: p, step: p.step(recipe.StepSetup), prepare: func() error { return os.RemoveAll(p.env.Dirs.Temp() + "/" + environmentDump) }}
	step := warm.Step{Name: recipe.StepSetup, Kind: warm.Setup, Host: h, Process: p.env.Process(variables, p.env.Places.Source, nil, argv)}
	if _, err := p.builder.Run(ctx, step); err != nil {
		return variables, err
	}
	dump, err := readLeftFile(p.env.Dirs.Temp(), environmentDump)
	if err != nil {
		return variables, verdict.Failf("setup ended before its last line").WithRemedy("take the exit out of it")
	}
	left := jobenv.ParseVariables(dump)
	p.git().Forget(left)
	p.inspector.WarnOfHiddenModules(variables["PATH"], left["PATH"])
	for name := range p.env.DeviceVariables() {
		delete(left, name)
	}
	for _, name := range p.env.Spec.GetSecrets() {
		delete(left, name)
	}
	return left, nil
}

// readLeftFile reads a small file that a job wrote, and removes it.
func readLeftFile(dir, name string) (string, error) {
	const largest = 16 << 20
	path := dir + "/" + name
	text, err := disk.ReadSmall(path, largest)
	if err != nil {
		return "", err
	}
	return string(text), os.Remove(path)
}
