package job

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (j *Job) runSteps(ctx context.Context) error {
	last := recipe.StepSetup
	for _, spec := range j.spec.GetSteps() {
		if last == j.spec.GetUntil() {
			j.step(spec.GetName()).Reason = "--until " + last
			continue
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := j.runStep(ctx, spec); err != nil {
			return err
		}
		if err := j.checkExpectations(ctx, spec.GetName()); err != nil {
			return err
		}
		last = spec.GetName()
	}
	if j.spec.GetUntil() == "" {
		if err := j.checkDefines(); err != nil {
			return err
		}
	}
	return j.warnOfUnusedSDKs(ctx)
}

func (j *Job) step(name string) *kilnv1.Step {
	steps := j.result.GetSteps()
	return steps[slices.IndexFunc(steps, func(step *kilnv1.Step) bool { return step.GetName() == name })]
}

func (j *Job) phaseOf(step string) workspace.Phase {
	hasMake := slices.ContainsFunc(j.spec.GetSteps(), func(s *kilnv1.StepSpec) bool { return s.GetName() == recipe.StepMake })
	switch {
	case step == recipe.StepAutogen, step == recipe.StepConfigure:
		return workspace.Setup
	case step == recipe.StepAudit:
		return workspace.Later
	case recipe.IsOwnStep(step):
		return workspace.Own
	case step == recipe.StepMake, !hasMake: // With no make step, install or check does the compiling.
		return workspace.Make
	}
	return workspace.Later
}

func (j *Job) runStep(ctx context.Context, spec *kilnv1.StepSpec) error {
	name := spec.GetName()
	step := j.step(name)
	if reason := j.whySkipped(spec); reason != "" {
		j.settle(step, kilnv1.StepState_STEP_STATE_SKIPPED, reason)
		return nil
	}
	if name == recipe.StepAudit && spec.GetCommand() == "" {
		return j.runAudit(ctx, step)
	}
	if j.phaseOf(name) == workspace.Setup {
		if err := j.restoreSetup(ctx, name); err != nil {
			return err
		}
	}
	if !j.Workspace.Reusable(name) {
		return j.runCommand(ctx, spec, step)
	}
	j.installed = j.installed || name == recipe.StepInstall
	j.countWarnings(name)
	var origin string
	if j.phaseOf(name) == workspace.Setup {
		origin = j.restoredFrom
	}
	j.settle(step, kilnv1.StepState_STEP_STATE_REUSED, origin)
	return nil
}

func (j *Job) runCommand(ctx context.Context, spec *kilnv1.StepSpec, step *kilnv1.Step) error {
	name := spec.GetName()
	phase := j.phaseOf(name)
	if err := j.Workspace.Begin(name, phase); err != nil {
		return err
	}
	j.notes.forget(phase, name)
	process, err := j.stepProcess(spec)
	if err != nil {
		j.Workspace.End(name, false, false)
		return err
	}
	if phase != workspace.Own && name != recipe.StepCheck && name != recipe.StepAudit {
		step.Reason = j.Workspace.Why()
	}
	j.announce(spec, step, process.Argv)
	exit, err := j.execute(ctx, step, process)
	j.Workspace.End(name, err == nil, exit.Killed || err != nil && phase == workspace.Make && killedInside.Match(j.tail(step)))
	j.noteOutput(spec, step, err == nil)
	if phase == workspace.Setup {
		j.saveSetup(ctx, name, err == nil)
	}
	return j.afterStep(spec, step, err)
}

// killedInside matches make's report of a sub-make that could not remove its half-written target.
var killedInside = regexp.MustCompile(`(?m)\*\*\* .*(Killed|Error 137)$`)

func (j *Job) afterStep(spec *kilnv1.StepSpec, step *kilnv1.Step, err error) error {
	if spec.GetName() == recipe.StepInstall {
		if err != nil && spec.GetImplied() && j.spec.GetSystem() == recipe.Make && bytes.Contains(j.tail(step), []byte("make: *** No rule to make target 'install'.")) {
			step.ExitCode = 0
			j.settle(step, kilnv1.StepState_STEP_STATE_SKIPPED, "the makefile has no install target")
			return nil
		}
		j.installed = err == nil
	}
	if err != nil || j.phaseOf(spec.GetName()) != workspace.Make {
		return err
	}
	if overlooked := j.Workspace.Overlooked(); overlooked != "" {
		reason := fmt.Sprintf("make overlooked the change to %q", overlooked)
		j.log.notef("%s, so the build starts again from nothing", reason)
		j.Workspace.Discard(reason)
		return errStaleWorkspace
	}
	return nil
}

func (j *Job) whySkipped(spec *kilnv1.StepSpec) string {
	switch {
	case spec.GetCommand() != "":
	case spec.GetName() == recipe.StepAudit:
		if !j.installed {
			return "nothing was installed"
		}
	case j.system.Commands[spec.GetName()] == nil:
		return j.spec.GetSystem() + " has no such step"
	case spec.GetName() == recipe.StepAutogen && spec.GetImplied() && j.delivered("configure") != 0 && !j.Assignment.GetSource().GetRegenerate():
		return "the tree has a configure script"
	}
	return ""
}

// settle ends a step for which no process counts.
func (j *Job) settle(step *kilnv1.Step, state kilnv1.StepState, reason string) {
	step.State, step.Reason = state, reason
	if reason != "" {
		reason = ", since " + reason
	}
	j.log.notef("%s: %s%s", step.GetName(), state.Word(), reason)
}

func (j *Job) announce(spec *kilnv1.StepSpec, step *kilnv1.Step, argv []string) {
	line := step.GetName()
	if spec.GetCommand() == "" {
		line += ": " + shellquote.Join(argv...)
	}
	j.log.notef("%s", line)
}
