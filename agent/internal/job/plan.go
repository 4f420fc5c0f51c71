package job

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kiln/kiln/agent/internal/autogen"
	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/recipe/buildsystem"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// plan turns a step's spec into a step for the builder.
func (p *pass) plan(spec *kilnv1.StepSpec, d stepDescriptor) (warm.Step, *host, error) {
	h := &host{pass: p, step: p.step(spec.GetName()), showsCommand: spec.GetCommand() == "", showsReason: d.kind == warm.Script || d.kind == warm.Recipes}
	step := warm.Step{Name: spec.GetName(), Kind: d.kind, Host: h}
	dir, variables := p.env.Places.Build, p.env.Vars.Clone()
	maps.Copy(variables, d.variables)
	var binds []sandbox.Bind
	switch buildDir := p.env.Spec.GetBuildDir(); {
	case d.inTree:
		dir = p.env.Places.Source
	case buildDir != "" && !p.builder.AddDir(path.Join(trace.Source, buildDir)):
		return step, nil, verdict.Failf("build_dir %s is a file or a symlink in the tree", buildDir).WithRemedy("choose another")
	}
	switch {
	case d.installs:
		variables["DESTDIR"], binds, step.Stage, h.prepare = p.env.Places.Stage, p.env.PrefixBinds(true), p.env.StageDirs(), p.prepareStage
		if !p.job.Workspace.Staged().IsIntact() {
			step.Outdated = "a later step changed the installed files"
		}
	case p.inspector.Installed:
		p.env.AddPrefixTo(variables)
		binds = p.env.PrefixBinds(false)
		if err := p.env.ShowPrefix(); err != nil {
			return step, nil, err
		}
	}
	step.Conditions = p.conditions(spec, variables)
	step.Process = p.env.Process(variables, dir, binds, p.argv(spec, p.env.Commands))
	if spec.GetName() == recipe.StepMake && p.env.Spec.GetKeepGoing() {
		p.keepGoing(spec, &step.Process)
	}
	if d.isShared && len(p.env.Spec.GetSecrets()) == 0 {
		step.SharedResults = p.exchange(spec)
		return step, h, nil
	}
	return step, h, p.addCcache(&step, d)
}

// keepGoing changes nothing that a step makes, so it is not among the step's conditions.
func (p *pass) keepGoing(spec *kilnv1.StepSpec, process *sandbox.Process) {
	process.Env = environ.With(process.Env, "MAKEFLAGS", strings.TrimSpace(environ.Get(process.Env, "MAKEFLAGS")+" -k"))
	ninjaFile, _ := filepath.Rel(p.job.Workspace.Dir(), p.env.Places.HostBuild+"/build.ninja") // Both are absolute.
	if _, usesNinja := p.builder.Outputs()[ninjaFile]; usesNinja && spec.GetCommand() == "" {
		process.Argv = append(process.Argv, "-k0")
	}
}

func (p *pass) prepareStage() error {
	if err := p.job.Workspace.Staged().Clear(); err != nil {
		return err
	} else if err := p.env.CreatePrefix(); err != nil {
		return err
	}
	return p.env.ShowPrefix()
}

func (p *pass) argv(spec *kilnv1.StepSpec, commands buildsystem.Job) []string {
	if spec.GetCommand() == "" {
		return p.env.System.Commands[spec.GetName()](commands)
	}
	return append(shellLine(spec.GetCommand(), spec.GetName()), p.env.System.Arguments(spec.GetName(), commands)...)
}

// shellLine returns the command that runs a recipe's line. The trap makes bash wait for its running command after TERM, so that the command can clean up.
func shellLine(line, name string) []string {
	return []string{"bash", "-eo", "pipefail", "-c", "trap 'exit 143' TERM; " + line, name}
}

// conditions returns all that a step's outputs depend on, beside files.
func (p *pass) conditions(spec *kilnv1.StepSpec, variables jobenv.Variables) []reuse.Condition {
	commands := p.env.Commands
	commands.Parallelism = 1
	sandboxing := fmt.Sprint(p.env.Places.Build, p.env.Spec.GetNetwork(), p.env.Spec.GetFixedIdentity())
	return []reuse.Condition{
		{Name: "the environment", Digest: digestOfVariables(variables)},
		{Name: "the step's command", Digest: jobenv.DigestOf(p.argv(spec, commands))},
		{Name: "the sandbox", Digest: jobenv.DigestOf([]string{sandboxing})},
		{Name: "the GPU's model", Digest: jobenv.DigestOf(p.env.GPUModels())},
	}
}

func digestOfVariables(variables jobenv.Variables) blob.Digest {
	variables = variables.Clone()
	maps.DeleteFunc(variables, func(name, _ string) bool { return name == "KILN_JOBS" || moduleBookkeeping.MatchString(name) })
	return jobenv.DigestOf(variables.List())
}

// moduleBookkeeping matches the variables that a module system keeps for itself, such as timings and directories of modulefiles.
// A module's effect on a build shows in the other variables.
var moduleBookkeeping = regexp.MustCompile(`^(_ModuleTable|__LMOD_|__MODULES_|_LMFILES_|MODULEPATH)`)

func (p *pass) exchange(spec *kilnv1.StepSpec) *autogen.Exchange {
	j := p.job
	return &autogen.Exchange{
		Setting: autogen.Setting{Command: append(p.argv(spec, p.env.Commands), strconv.FormatBool(p.env.Spec.GetNetwork())),
			Env: p.env.Vars, Source: p.env.Places.Source, Machine: p.env.Machine, System: p.env.Files},
		Farm: j.Farm, Blobs: j.Node.Blobs, Trees: j.Node.Trees, Tree: p.env.Tree(), Files: j.Workspace.Files(), Notef: j.log.Notef,
	}
}
