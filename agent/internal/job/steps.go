package job

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// stepDescriptor describes how a step differs from the others.
type stepDescriptor struct {
	kind warm.Kind
	// inTree is true if it runs at the top of the tree, and not in the build directory.
	inTree bool
	// variables are added for it.
	variables jobenv.Variables
	// compiles puts ccache's compiler wrappers on the step's PATH.
	compiles bool
	// isShared is true if other workspaces can take its result.
	isShared bool
	// installs is true if it fills the stage.
	installs bool
	// after, if set, is called after the step has run or been reused. It returns the step's error.
	after func(p *pass, spec *kilnv1.StepSpec, err error) error
}

var (
	descriptors = map[string]stepDescriptor{
		// By custom, NOCONFIGURE keeps autogen.sh from running configure.
		recipe.StepAutogen:   {kind: warm.Script, inTree: true, variables: jobenv.Variables{"NOCONFIGURE": "1"}, isShared: true},
		recipe.StepConfigure: {kind: warm.Script},
		recipe.StepMake:      {kind: warm.Recipes, compiles: true, after: (*pass).afterMake},
		recipe.StepInstall:   {kind: warm.Recipes, installs: true, after: (*pass).afterInstall},
		recipe.StepCheck:     {kind: warm.Tests, compiles: true, after: (*pass).afterCheck},
	}
	ownStep = stepDescriptor{kind: warm.Own}
)

func (p *pass) describe(step string) stepDescriptor {
	d, isBuiltIn := descriptors[step]
	if !isBuiltIn {
		return ownStep
	}
	hasMake := slices.ContainsFunc(p.env.Spec.GetSteps(), func(s *kilnv1.StepSpec) bool { return s.GetName() == recipe.StepMake })
	d.compiles = d.compiles || d.installs && !hasMake
	return d
}

func (p *pass) runStep(ctx context.Context, spec *kilnv1.StepSpec, isLast bool) error {
	name := spec.GetName()
	if reason := p.whySkipped(spec); reason != "" {
		p.endWithoutProcess(p.step(name), kilnv1.StepState_STEP_STATE_SKIPPED, reason)
		return nil
	} else if name == recipe.StepAudit && spec.GetCommand() == "" {
		return p.runAudit(ctx, p.step(name))
	}
	d := p.describe(name)
	step, host, err := p.plan(spec, d)
	if err != nil {
		return err
	}
	step.IsLast = isLast
	start := time.Now()
	var outcome warm.Outcome
	if d.kind == warm.Tests {
		err = p.runCheck(ctx, spec, step, host)
	} else {
		outcome, err = p.builder.Run(ctx, step)
	}
	p.job.overhead.reuse.total += time.Since(start) - host.step.GetDuration().AsDuration()
	if outcome.Reused {
		p.endWithoutProcess(host.step, kilnv1.StepState_STEP_STATE_REUSED, outcome.Origin)
	} else if err == nil && d.installs {
		p.job.Workspace.Staged().Seal()
	}
	if d.after == nil {
		return err
	}
	return d.after(p, spec, err)
}

func (p *pass) whySkipped(spec *kilnv1.StepSpec) string {
	switch {
	case spec.GetCommand() != "":
	case spec.GetName() == recipe.StepAudit:
		if !p.inspector.Installed {
			return "nothing was installed"
		}
	case p.env.System.Commands[spec.GetName()] == nil:
		return p.env.Spec.GetSystem() + " has no such step"
	case spec.GetName() == recipe.StepAutogen && spec.GetImplied() && p.env.Delivered("configure") != 0 && !p.env.Assignment.GetSource().GetRegenerate():
		return "the tree has a configure script"
	}
	return ""
}

// endWithoutProcess ends a step whose result does not come from a process.
func (p *pass) endWithoutProcess(step *kilnv1.Step, state kilnv1.StepState, reason string) {
	step.State, step.Reason = state, reason
	if reason != "" {
		reason = ", since " + reason
	}
	p.job.log.Notef("%s: %s%s", step.GetName(), state.Word(), reason)
}

func (p *pass) afterMake(_ *kilnv1.StepSpec, err error) error {
	p.warnings = p.inspector.Warnings()
	p.job.result.Warnings = &kilnv1.WarningSummary{Count: int32(len(p.warnings))}
	return err
}

func (p *pass) afterInstall(spec *kilnv1.StepSpec, err error) error {
	step := p.step(spec.GetName())
	if err != nil && spec.GetImplied() && p.env.Spec.GetSystem() == recipe.Make && p.skipIfNoTarget(step) {
		return nil
	}
	p.inspector.Installed = err == nil
	return err
}

// skipIfNoTarget reports whether a step has failed only because the makefile has no target of its name.
func (p *pass) skipIfNoTarget(step *kilnv1.Step) bool {
	if !bytes.Contains(p.job.log.Tail(step), []byte("make: *** No rule to make target '"+step.GetName()+"'.")) {
		return false
	}
	step.ExitCode = 0
	p.endWithoutProcess(step, kilnv1.StepState_STEP_STATE_SKIPPED, "the makefile has no "+step.GetName()+" target")
	return true
}

func (p *pass) afterCheck(spec *kilnv1.StepSpec, err error) error {
	if step := p.step(spec.GetName()); errors.Is(err, errNoTestChosen) {
		p.endWithoutProcess(step, kilnv1.StepState_STEP_STATE_SKIPPED, err.Error())
		return nil
	} else if p.env.Spec.GetTests().GetMayBeNone() {
		if verdict.IsFailure(err) && spec.GetImplied() && p.skipIfNoTarget(step) {
			return nil
		}
		return err
	}
	if err == nil && !slices.ContainsFunc(p.tests, func(test *kilnv1.TestResult) bool { return test.GetRuns() > 0 }) {
		p.inspector.WarnOfNoTests(spec, p.step(spec.GetName()))
	}
	return err
}

func (p *pass) runAudit(ctx context.Context, step *kilnv1.Step) error {
	j, start := p.job, time.Now()
	step.State = kilnv1.StepState_STEP_STATE_RUNNING
	progress := proto.CloneOf(j.result)
	progress.ExpectedDuration = j.timings.Forecast(j.result.GetSteps(), step.GetName()).Total(start, 0)
	j.Spool.SetProgress(progress)
	step.LogStart = j.log.Size()
	ctx, pause := p.timeout.run(ctx)
	files, reused, err := p.inspector.Audit(ctx)
	pause()
	step.LogEnd = j.log.Size()
	switch {
	case err != nil && files == 0:
		step.State, step.Reason = kilnv1.StepState_STEP_STATE_SKIPPED, "it was cut off"
	case reused:
		p.endWithoutProcess(step, kilnv1.StepState_STEP_STATE_REUSED, "")
	default:
		j.log.Notef("audit: read %s", english.Plural(files, "ELF file", ""))
		step.State, step.Duration = kilnv1.StepState_STEP_STATE_PASSED, durationpb.New(time.Since(start))
		if err != nil {
			step.State, step.ExitCode = kilnv1.StepState_STEP_STATE_FAILED, 1
		}
	}
	return err
}
