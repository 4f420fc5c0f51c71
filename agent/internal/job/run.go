package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/kiln/kiln/agent/internal/multinode"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// takePartInRun is a run's one step. Every node keeps a sandbox open, and the first one starts the services and the command in them.
func (p *pass) takePartInRun(ctx context.Context) error {
	process, err := p.runSandbox()
	if err != nil {
		return err
	}
	h := &host{pass: p, step: p.step(recipe.StepRun)}
	if p.job.Member.IsFirst() {
		return p.leadRun(ctx, h, process)
	}
	p.timeout = timeout{limit: math.MaxInt64} // The first node keeps the time.
	return h.Execute(ctx, warm.Launch{Process: process, Run: func(ctx context.Context, process sandbox.Process) (sandbox.Exit, error) {
		return p.inRunSandbox(ctx, process, p.job.Member.AwaitDismissal)
	}})
}

// runSandbox returns the sandbox for all of a run's processes on this node. The recipe's variables win over kiln's defaults for MPI.
func (p *pass) runSandbox() (sandbox.Process, error) {
	program, err := p.job.Node.Program()
	if err != nil {
		return sandbox.Process{}, fmt.Errorf("preparing kiln-rsh: %w", err)
	}
	member := p.job.Member
	variables := member.Variables()
	maps.Copy(variables, p.env.Vars)
	forTests, err := p.env.TestVariables(variables.List())
	if err != nil {
		return sandbox.Process{}, err
	}
	maps.Copy(variables, forTests)
	variables.Prepend("PATH", multinode.ProgramDir)
	process := p.env.Process(variables, p.env.Places.Source, nil, nil)
	return process, cmp.Or(p.git().Restrict(&process), member.Equip(&process, p.env.Dirs.Scratch()+"/run", program))
}

// inRunSandbox keeps this node's sandbox open to the run's nodes while work runs. work's context also ends if the sandbox does.
func (p *pass) inRunSandbox(ctx context.Context, process sandbox.Process, work func(context.Context) error) (sandbox.Exit, error) {
	// After a timeout, the sandbox must stay for the backtraces.
	instance, err := p.job.Node.Sandbox.Open(context.WithoutCancel(ctx), process)
	if err != nil {
		return sandbox.Exit{}, err
	}
	process.Started(instance.Client)
	p.job.Member.Offer(func(ctx context.Context, command *kilnv1.ShellCommand) (spawn.Process, error) {
		return instance.Start(ctx, spawn.Spec(command, process.Env, process.Dir))
	})
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		<-instance.Done()
		stop(spawn.ErrEnded)
	}()
	err = work(working)
	exit, closeErr := instance.Close()
	if len(exit.MissingMounts) > 0 { // A run cannot start again on one node alone.
		closeErr = errors.New((&missingMountError{exit.MissingMounts[0]}).Error())
	}
	return sandbox.Exit{OverMemory: exit.OverMemory, TooManyProcesses: exit.TooManyProcesses, Processes: exit.Processes}, cmp.Or(closeErr, err)
}

// leadRun is the first node's part.
func (p *pass) leadRun(ctx context.Context, h *host, process sandbox.Process) error {
	l := &leader{pass: p, output: multinode.NewOutput(p.job.log)}
	ctx, team, err := p.job.Member.Gather(ctx, l.output)
	if err == nil {
		err = h.Execute(ctx, warm.Launch{Process: process, Run: func(ctx context.Context, process sandbox.Process) (sandbox.Exit, error) {
			defer l.finish(team)
			return p.inRunSandbox(ctx, process, l.work)
		}})
	}
	// A node that is lost makes the command fail too, so its fate comes first.
	nodeErr := team.Dismiss()
	p.job.result.Joined = team.Joined.Load()
	if nodeErr != nil && context.Cause(ctx) != nil && !errors.Is(context.Cause(ctx), nodeErr) { // The job was stopped.
		nodeErr = nil
	}
	switch failure, _ := errors.AsType[*multinode.NodeFailure](nodeErr); {
	case failure != nil && (err == nil || verdict.IsFailure(err) || errors.Is(err, nodeErr)):
		err = p.inspector.AdoptFailure(failure.Node, failure.Result)
	case nodeErr != nil:
		err = nodeErr
	case verdict.IsFailure(err) && team.Stall() != nil:
		err = team.Stall()
	case isTimeout(err) && l.notReady != "":
		err = &verdict.Failure{Reason: fmt.Sprintf("timed out after %v, while the service on %s was not ready", p.timeout.limit, l.notReady), Kind: finding.Timeout}
	}
	l.report(h.step, err)
	return err
}
