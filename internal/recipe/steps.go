package recipe

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
	"github.com/kiln/kiln/internal/text/spelling"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// runsByDefault reports whether a build system runs a built-in step when the recipe lists no steps.
func runsByDefault(system buildsystem.System, step string) bool {
	if step == StepAudit {
		return system.Name != ""
	}
	return step != StepCheck && system.Commands[step] != nil
}

// StepNames returns the steps that a job shows.
func StepNames(spec *kilnv1.JobSpec) []string {
	names := ImageSteps(spec)
	if len(spec.GetModules())+len(spec.GetSetup()) > 0 {
		names = append(names, StepSetup)
	}
	for _, step := range spec.GetSteps() {
		names = append(names, step.GetName())
	}
	return names
}

func isNamed(name string) func(*kilnv1.StepSpec) bool {
	return func(step *kilnv1.StepSpec) bool { return step.GetName() == name }
}

// stepSpecs returns a target's steps. system is empty when the tree shows none.
func (s *settings) stepSpecs(system string, listed map[string]bool, until string) ([]*kilnv1.StepSpec, error) {
	if system != "" {
		if err := checkSystem(system); err != nil {
			return nil, &Error{Cause: err.Error()}
		}
	}
	names := values(s.steps)
	if s.steps == nil {
		names = s.defaultStepNames(system, listed, until)
	}
	var steps []*kilnv1.StepSpec
	for i, name := range names {
		step := &kilnv1.StepSpec{Name: name, Implied: s.steps == nil}
		if command, ok := s.commands[name]; ok {
			step.Command, step.Implied = command.value.Value, false
		} else if !slices.Contains(builtinSteps, name) {
			nearest, _ := spelling.Nearest(name, append(slices.Sorted(maps.Keys(s.commands)), builtinSteps...))
			return nil, at(s.steps[i], "step %.120q has no command; define it under commands, or did you mean %q?", name, nearest)
		}
		steps = append(steps, step)
	}
	if system == "" && !slices.ContainsFunc(steps, func(step *kilnv1.StepSpec) bool { return step.GetCommand() != "" }) {
		return nil, noSystemError()
	}
	return steps, nil
}

// defaultStepNames returns the steps of a recipe that lists none.
// It adds the commands that no `steps` names, which would otherwise never run, and check for --until check.
func (s *settings) defaultStepNames(system string, listed map[string]bool, until string) []string {
	unlisted := func(name string) bool { _, defined := s.commands[name]; return defined && !listed[name] }
	names := slices.DeleteFunc(slices.Clone(builtinSteps), func(name string) bool {
		return !runsByDefault(buildsystem.Named(system), name) && !unlisted(name) && (name != StepCheck || until != StepCheck)
	})
	inOrderWritten := slices.SortedFunc(maps.Values(s.commands), func(a, b pair) int {
		return cmp.Or(a.key.Line-b.key.Line, a.key.Column-b.key.Column)
	})
	for _, command := range inOrderWritten {
		if name := command.key.Value; IsOwnStep(name) && unlisted(name) {
			names = append(names, name)
		}
	}
	return names
}

// lastStep returns the step after which a job stops, or "" if it runs them all. --until check does not skip the audit.
func (s *settings) lastStep(steps []*kilnv1.StepSpec, until string, listed map[string]bool) string {
	i := slices.IndexFunc(steps, isNamed(until))
	if until == StepCheck && i >= 0 {
		if _, defined := s.commands[StepCheck]; s.steps == nil && (!defined || listed[StepCheck]) { // A plain build has no check.
			return ""
		} else if i+1 < len(steps) && steps[i+1].GetName() == StepAudit {
			i, until = i+1, StepAudit
		}
	}
	if i >= 0 && i == len(steps)-1 {
		return ""
	}
	return until
}
