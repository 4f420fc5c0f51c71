package warm

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/agent/internal/verdict"
)

// execution is a process that has ended in a way that can be recorded.
type execution struct {
	reuse.Run
	// err comes from the host. It is nil, a failure, or the reason why the job was stopped.
	err error
}

const targetsMakefile = trace.OwnPrefix + "targets.mk"

func (r *run) traceOptions(p sandbox.Process) tracer.Options {
	options := tracer.Options{Method: r.Tracing, Workspace: r.Dirs, Repositories: r.files.Repositories(), Stage: r.Stage,
		Recipes: r.Kind == Recipes || r.Kind == Tests, Warnings: r.Kind == Recipes && r.Stage == nil, Network: p.Network || !r.Sandbox.Enabled()}
	for _, dir := range r.Dirs {
		options.Mounted = append(options.Mounted, r.origins.Below(dir)...)
	}
	if r.Cache != nil {
		options.Ignored = r.Cache.Dirs
	}
	return options
}

// execute runs a process on the files that are on disk now, and finds what it has changed. program is set for a part of the step.
func (r *run) execute(ctx context.Context, launch Launch, program string) (execution, error) {
	p := &launch.Process
	t := &trace.Trace{Incomplete: cmp.Or(r.whyUntraced(), "it did not start")}
	var exit sandbox.Exit
	start := func(ctx context.Context, p sandbox.Process) (_ sandbox.Exit, err error) {
		exit, err = r.Sandbox.Run(ctx, p)
		return exit, err
	}
	var epoch *ccache.Epoch
	if r.whyUntraced() == "" {
		options := r.traceOptions(*p)
		options.Program = program
		var err error
		if p.Env, epoch, err = r.prepareTracing(p.Env, options); err != nil {
			return execution{}, err
		}
		start = func(ctx context.Context, p sandbox.Process) (_ sandbox.Exit, err error) {
			exit, t, err = tracer.Run(ctx, r.Sandbox, p, options)
			return exit, err
		}
	}
	if err := r.files.Begin(); err != nil {
		return execution{}, err
	}
	launch.Reason, launch.Run = r.reason, start
	err := r.Host.Execute(ctx, launch)
	if r.Host.WasJoined() { // So neither ccache nor another workspace keeps what it has made.
		t.Incomplete = "a shell has joined it"
	}
	if observeErr := r.observe(t); observeErr != nil {
		return execution{}, cmp.Or(err, observeErr)
	}
	outputs := r.files.Over(r.done)
	epoch.End(t, r.world.seen, outputs)
	if err != nil && !verdict.IsFailure(err) && ctx.Err() == nil {
		return execution{}, err
	} else if t.UnloggedGit != "" && !r.files.HasHistory() && !exit.Stopped && ctx.Err() == nil {
		return execution{}, &gitdir.NeedsHistoryError{Question: "what " + joblog.PlainLine(t.UnloggedGit) + " reads of .git"}
	}
	stopped := ctx.Err() != nil || exit.Stopped || exit.Killed && t.Disturbed == ""
	run := reuse.Run{Trace: t, Passed: err == nil, Stopped: stopped, Outputs: outputs, Warnings: r.Host.Warnings(), Inputs: r.world.seen}
	return execution{run, err}, nil //nolint:nilerr // A failure is recorded like a pass.
}

// prepareTracing returns the environment for a traced process.
// Only traced processes use ccache, because its hits are checked against traces.
func (r *run) prepareTracing(env []string, options tracer.Options) (_ []string, epoch *ccache.Epoch, err error) {
	if !options.Recipes {
		return env, nil, nil
	}
	if err := r.files.WriteOwn(targetsMakefile, tracer.TargetsMakefile); err != nil {
		return nil, nil, err
	}
	env = environ.With(env, "MAKEFILES", strings.TrimSpace(r.inJob(targetsMakefile)+" "+environ.Get(env, "MAKEFILES")))
	epoch = r.Cache.Begin(r.world)
	if epoch == nil {
		return env, nil, nil
	}
	const epochFile = trace.OwnPrefix + "ccache-epoch"
	env = environ.With(environ.Without(env, ccache.Disable), ccache.ExtraFiles, r.inJob(epochFile)+":"+environ.Get(env, ccache.ExtraFiles))
	return env, epoch, r.files.WriteOwn(epochFile, epoch.Name)
}

// inJob returns a path of the workspace as the steps see it.
func (b *Builder) inJob(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return b.Dirs[top] + name[len(top):]
}

// observe finds what a process has changed on disk. If the trace does not account for that, it marks the trace incomplete.
func (r *run) observe(t *trace.Trace) error {
	if t.Incomplete != "" {
		return unreadable(r.Builder, r.files.Scan(true))
	}
	complete, err := r.files.Observe(t.Written())
	if !complete {
		t.Incomplete = "it changed a file through a hard link"
	}
	return unreadable(r.Builder, err)
}

// unreadable classifies an error in reading a step's outputs. If the step made them unreadable, the job fails and the node is not blamed.
func unreadable(b *Builder, err error) error {
	if err == nil {
		return nil
	}
	b.Workspace.Discard("a step left files that cannot be read")
	if errors.Is(err, fs.ErrPermission) {
		return verdict.Failf("an output cannot be read: %.500v", err).WithRemedy("have the step leave its files readable")
	}
	return err
}
