package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Job is one cell of a recipe's matrix. The jobs of one target share their Spec.
type Job struct {
	Name, Target string
	Optional     bool
	Requirements *kilnv1.Requirements
	Spec         *kilnv1.JobSpec
	Uses         []Use
	// Image is nil for a job that runs on the node's own system. Expand leaves its digest open.
	Image *kilnv1.JobImage
	// Dist is the recipe's shell line for a release's source tarball, if it has one.
	Dist string
	// Run is set for a run, whose Target is its own name. The runs come after all other jobs.
	Run *kilnv1.Run
}

// Expand returns the jobs that a recipe makes of a project, given a command line.
func (r *Recipe) Expand(project *kilnv1.Project, overrides *kilnv1.Overrides, maxJobs int) ([]Job, error) {
	arches, err := overriddenArches(overrides)
	if err != nil {
		return nil, err
	}
	e := expansion{recipe: r, project: project, overrides: overrides, arches: arches, maxJobs: maxJobs,
		selection: Select(overrides.GetTargets()), top: newSettings(), names: map[string]bool{}, allJobs: map[string][]Job{}}
	if err := e.run(); err != nil {
		return nil, inFile(r.file, err)
	}
	return e.jobs, nil
}

type expansion struct {
	recipe    *Recipe
	project   *kilnv1.Project
	overrides *kilnv1.Overrides
	arches    choice
	maxJobs   int
	selection *Selection
	top       *settings

	jobs  []Job
	names map[string]bool
	// allJobs has the jobs of each target that a run names, whether or not they are in the build.
	allJobs map[string][]Job
}

func (e *expansion) run() error {
	e.top.repair = !e.overrides.GetStrict()
	if err := e.top.apply(e.recipe.top); err != nil {
		return err
	}
	if len(e.arches.values) > 0 {
		e.top.arch = e.arches
	}
	targets := e.recipe.targets
	if len(targets) == 0 {
		targets = []target{{name: DefaultTarget}}
	}
	for _, t := range targets {
		if err := e.addTarget(t); err != nil {
			return err
		}
	}
	if e.overrides.GetTests() != nil {
		if err := e.addRuns(); err != nil {
			return err
		}
	} else if err := e.checkNoRunNamed(); err != nil {
		return err
	}
	if err := e.selection.Err(); err != nil {
		return err
	}
	if len(e.jobs) == 0 && len(e.arches.values) > 0 {
		return &Error{File: e.recipe.file, Cause: "no chosen target is for " + strings.Join(e.arches.values, " or ") + "; add one, or leave out --arch"}
	}
	if len(e.jobs) == 0 {
		return &Error{File: e.recipe.file, Cause: "every target has default: false; name one with -t"}
	}
	return e.checkUntil()
}

func (e *expansion) addTarget(t target) error {
	if !e.selection.mayPick(t.name) {
		e.selection.Picks(t.name, t.name)
		return nil
	}
	own := newSettings()
	own.byDefault = e.top.byDefault
	if err := own.apply(t.keys); err != nil || !own.byDefault && len(e.overrides.GetTargets()) == 0 {
		return err
	}
	jobs, err := e.jobsOf(t, func(job Job) bool { return e.selection.Picks(t.name, job.Name) })
	for i := 0; i < len(jobs) && err == nil; i++ {
		err = e.add(jobs[i])
	}
	return err
}

// jobsOf returns those of a target's jobs that are wanted, and that --arch leaves.
func (e *expansion) jobsOf(t target, isWanted func(Job) bool) (jobs []Job, _ error) {
	own, s := newSettings(), e.top.clone()
	_ = own.apply(t.keys) // Parse has checked them.
	s.leaveImage(own.image.values)
	if err := cmp.Or(s.apply(t.keys), s.override(e.overrides)); err != nil {
		return nil, err
	} else if err := s.checkContainer(e.recipe.file, t.name); err != nil {
		return nil, err
	}
	uses, err := e.usesOf(s)
	if err != nil {
		return nil, err
	}
	cells, err := s.cells(t.name, e.maxJobs)
	if err != nil {
		return nil, err
	}
	var spec *kilnv1.JobSpec
	for _, job := range cells {
		forOtherArch := len(e.arches.values) > 0 && !slices.Contains(e.arches.values, job.Requirements.GetArch())
		if !isWanted(job) || forOtherArch {
			continue
		}
		if spec == nil {
			if spec, err = e.spec(s); err != nil {
				return nil, err
			}
		}
		job.Spec, job.Uses, job.Dist = spec, uses, s.distCommand()
		job.Requirements.Capabilities = append(job.Requirements.Capabilities, capabilitiesFor(spec)...)
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func capabilitiesFor(spec *kilnv1.JobSpec) (needed []string) {
	if spec.GetTests() != nil {
		needed = append(needed, kilnv1.CapTests)
	}
	if len(spec.GetSecrets()) > 0 {
		needed = append(needed, kilnv1.CapSecrets)
	}
	if len(spec.GetPublish()) > 0 {
		needed = append(needed, kilnv1.CapPublish)
	}
	return needed
}

func (e *expansion) add(job Job) error {
	if e.names[job.Name] {
		return &Error{File: e.recipe.file, Cause: fmt.Sprintf("two jobs would be named %q; remove the repeated entry, or rename a target", job.Name)}
	}
	if len(e.jobs) == e.maxJobs {
		return tooManyJobs(e.maxJobs)
	}
	e.names[job.Name] = true
	e.jobs = append(e.jobs, job)
	return nil
}

func tooManyJobs(limit int) error {
	return &Error{Cause: fmt.Sprintf("the build is past the limit of %d jobs; shorten its lists, or choose targets with -t", limit)}
}

func (s *settings) clone() *settings {
	c := *s
	c.configure, c.make, c.env, c.packages = slices.Clip(s.configure), slices.Clip(s.make), slices.Clip(s.env), slices.Clip(s.packages)
	c.commands, c.labels, c.sdks, c.uses = maps.Clone(s.commands), maps.Clone(s.labels), maps.Clone(s.sdks), maps.Clone(s.uses)
	return &c
}

func (e *expansion) spec(s *settings) (*kilnv1.JobSpec, error) {
	name := cmp.Or(e.recipe.Name, e.project.GetName(), "project")
	if err := CheckName(name); err != nil {
		return nil, &Error{Cause: "the project's name: " + err.Error()}
	}
	system := cmp.Or(s.system, e.project.GetSystem())
	if s.system == "" && s.configureScript != "" {
		system = Autotools
	}
	// A target that defines a step itself still runs it, even if another target lists that step.
	listed := maps.Clone(e.recipe.listed)
	maps.DeleteFunc(listed, func(name string, _ bool) bool { return s.commands[name] != e.top.commands[name] })
	steps, tests, err := e.stepsAndTests(s, system, listed)
	if err != nil {
		return nil, err
	}
	spec := &kilnv1.JobSpec{
		RecipeName: name, System: cmp.Or(system, Make), Steps: steps, Until: s.lastStep(steps, e.overrides.GetUntil(), listed), Clean: e.overrides.GetClean(),
		ConfigureScript: s.configureScript, ConfigureArgs: s.configure, MakeArgs: s.make,
		Prefix: path.Clean(cmp.Or(s.prefix, "/opt/kiln/"+name)), BuildDir: s.buildDir,
		Env: s.env, Modules: s.modules, Setup: s.setup, Artifacts: s.artifacts, Publish: s.publish, Secrets: s.secrets, Network: s.network,
		Expect: s.expect.message(), AuditAllow: s.auditAllow, NoRepair: !s.repair, MemoryBytes: s.memory, FullHistory: s.fullHistory,
		Packages: slices.Compact(slices.Sorted(slices.Values(s.packages))), Provision: s.provision, Tests: tests, KeepGoing: e.overrides.GetKeepGoing(),
	}
	if s.timeout > 0 {
		spec.Timeout = durationpb.New(s.timeout)
	}
	if s.expect.concernInstall() && !slices.ContainsFunc(steps, isNamed(StepInstall)) {
		return nil, at(s.expect.key, "expect is about installed files, but there is no install step; add it to steps")
	}
	known := buildsystem.Named(spec.GetSystem())
	if len(s.configure) > 0 && !slices.ContainsFunc(steps, isNamed(StepConfigure)) && known.Name != "" && known.Commands[StepConfigure] == nil {
		return nil, &Error{File: e.recipe.file, Cause: "there are configure arguments, but plain " + known.Name + " has no configure step; give them under make, or define commands.configure"}
	}
	return spec, nil
}

// stepsAndTests returns no options for a job that runs no tests.
func (e *expansion) stepsAndTests(s *settings, system string, listed map[string]bool) ([]*kilnv1.StepSpec, *kilnv1.TestOptions, error) {
	until := e.overrides.GetUntil()
	if e.overrides.GetTests() != nil { // That gives check its usual place among the default steps.
		until = StepCheck
	}
	steps, err := s.stepSpecs(system, listed, until)
	if e.overrides.GetTests() != nil {
		steps = s.withCheck(steps)
	}
	if err != nil || !slices.ContainsFunc(steps, isNamed(StepCheck)) {
		return steps, nil, err
	}
	tests, err := s.testOptions(e.overrides.GetTests())
	return steps, tests, err
}

func (e *expansion) checkUntil() error {
	until := e.overrides.GetUntil()
	if until == "" || slices.ContainsFunc(e.jobs, func(j Job) bool { return slices.Contains(StepNames(j.Spec), until) }) {
		return nil
	}
	return &Error{Cause: fmt.Sprintf("--until: no job has a step %q; choose from %s, or add it to the recipe's steps",
		until, strings.Join(StepNames(e.jobs[0].Spec), ", "))}
}
