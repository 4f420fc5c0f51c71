package job

import (
	"cmp"
	"context"
	"slices"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/inspect"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// pass is one run through a job's steps.
// A job needs a second pass only if a step turns out to need the git history, or if the workspace turns out to be inconsistent.
type pass struct {
	job *Job
	// env gets its SDKs and its variables in prepare.
	env       jobenv.Env
	builder   *warm.Builder
	inspector *inspect.Inspector
	// image is the coordinator's last word on the job's image, once that is ready.
	image *kilnv1.PrepareImageResponse
	// cache is nil until a step has needed it, and where there is no ccache.
	cache *ccache.JobCache
	// timeout restarts with each pass, so that a job which kiln starts again has as much time as a clean build.
	timeout timeout
	// warnings are those of the make step.
	warnings []*kilnv1.Warning
	// tests are those of the check step.
	tests []*kilnv1.TestResult
	// stopped lists the processes that the last step had, if it was killed.
	stopped []string
	// backtraces are those of the job's own programs among them, if it ran out of time.
	backtraces []testrun.Stuck
}

func (j *Job) newPass() *pass {
	j.result.Steps, j.result.Warnings, j.result.Tests = nil, nil, nil
	for _, name := range recipe.StepNames(j.env.Spec) {
		j.result.Steps = append(j.result.Steps, &kilnv1.Step{Name: name, State: kilnv1.StepState_STEP_STATE_PENDING})
	}
	return &pass{job: j, env: j.env, timeout: newTimeout(j.env.Spec), inspector: &inspect.Inspector{Env: j.env, Log: j.log, Workspace: j.Workspace, Result: j.result}}
}

func (p *pass) run(ctx context.Context, edits []tree.Change) error {
	j := p.job
	p.builder = warm.New(warm.Options{Node: warm.Node{Sandbox: j.Node.Sandbox, Tracing: j.Node.Tracing, Digests: j.Node.Digests},
		Workspace: j.Workspace, Dirs: p.env.Places.Tops, Edits: edits, NodeIdentity: func() blob.Digest { return p.env.Identity() }})
	p.inspector.Made = p.builder.Outputs
	defer p.releaseCcache()
	err := p.prepare(ctx)
	if err == nil && j.Member != nil {
		err = p.takePartInRun(ctx)
	} else if err == nil {
		err = p.runSteps(ctx)
	}
	if j.Workspace.IsDiscarded() || err != nil && !verdict.IsFailure(err) {
		return err
	}
	return cmp.Or(p.builder.Finish(), err)
}

// prepare builds the steps' environment: the image's, kiln's own, the SDKs', the compiler's, the recipe's modules and setup, and then its env.
func (p *pass) prepare(ctx context.Context) error {
	if err := p.env.ClearScratch(); err != nil {
		return err
	} else if p.env.Assignment.GetImage() != nil {
		if err := p.prepareImage(ctx); err != nil {
			return err
		}
	}
	env, err := p.env.WithSDKs(func(use *kilnv1.Use) error { return p.job.Farm.FetchUse(ctx, use.GetName()) })
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	p.env, p.inspector.Env, p.job.result.Repairs = env, env, env.Repairs()
	p.inspector.AddSDKFaults()
	variables := env.BaseVariables()
	if err := env.AddCompilers(variables, p.job.log.Notef); err != nil {
		return err
	}
	if len(env.Spec.GetModules())+len(env.Spec.GetSetup()) > 0 {
		if variables, err = p.runSetup(ctx, variables); err != nil {
			p.env.Vars = variables // For a shell.
			return err
		}
	}
	p.env, err = env.WithVariables(variables)
	p.inspector.Env = p.env
	return err
}

func (p *pass) runSteps(ctx context.Context) error {
	specs, until := p.env.Spec.GetSteps(), p.env.Spec.GetUntil()
	last := recipe.StepSetup
	if slices.Contains(recipe.ImageSteps(p.env.Spec), until) {
		last = until
	}
	for i, spec := range specs {
		if last == until {
			p.step(spec.GetName()).Reason = "--until " + last
			continue
		}
		last = spec.GetName()
		if err := context.Cause(ctx); err != nil {
			return err
		} else if err := p.runStep(ctx, spec, last == until || i == len(specs)-1); err != nil {
			return err
		} else if err := p.inspector.CheckExpectations(ctx, last); err != nil {
			return err
		}
	}
	if until == "" {
		if err := p.inspector.CheckDefines(); err != nil {
			return err
		}
	}
	if p.job.result.GetWarnings() == nil { // There was no make to judge.
		return nil
	}
	return p.inspector.WarnOfUnusedSDKs(ctx)
}

func (p *pass) step(name string) *kilnv1.Step {
	steps := p.job.result.GetSteps()
	return steps[slices.IndexFunc(steps, func(step *kilnv1.Step) bool { return step.GetName() == name })]
}

func (p *pass) git() gitdir.Supervisor { return gitSupervisor(p.env, p.env.Assignment.GetSource()) }
