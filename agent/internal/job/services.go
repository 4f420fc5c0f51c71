package job

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
)

// defaultReadyLimit is how long a service has to become ready, in a run with no timeout.
const defaultReadyLimit = 5 * time.Minute

// service is one node's process of a run's service.
type service struct {
	process *spawn.Probed
	// ended is closed once the run has been told how the service ended.
	ended chan struct{}
}

// startServices returns when all are ready. A service that exits with an error, then or later, fails the run.
func (l *leader) startServices(ctx context.Context, fail context.CancelCauseFunc) error {
	for _, spec := range l.spec().GetServices() {
		nodes := l.pass.job.Member.NodesOf(spec.GetTarget())
		for _, node := range nodes {
			l.output.Notef("starting the service of %s on %s", spec.GetTarget(), node)
			if err := l.startService(ctx, node, spec.GetCommand(), fail); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
		}
		for i := 0; i < len(nodes) && spec.GetReady() != ""; i++ {
			if err := l.awaitReady(ctx, nodes[i], spec.GetReady()); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func (l *leader) startService(ctx context.Context, node, line string, fail context.CancelCauseFunc) error {
	process, err := l.start(context.WithoutCancel(ctx), node, line, "service")
	if err != nil {
		return err
	}
	s := service{spawn.NewProbed(process), make(chan struct{})}
	l.services = append(l.services, s)
	go func(ended <-chan ending) {
		defer close(s.ended)
		if end := <-ended; end.err != nil {
			fail(end.err)
		} else if end.code != 0 {
			fail(verdict.Failf("the service on %s exited with status %d", node, end.code))
		}
	}(l.follow(node, s.process))
	return nil
}

// checkServices returns nil if no service has failed so far. It asks each one's node, since word of a failure may be slow to arrive.
func (l *leader) checkServices(ctx context.Context) error {
	const lastWord = 200 * time.Millisecond // A server that has had its one client may still report a failure.
	if len(l.services) == 0 || pause(ctx, lastWord) != nil {
		return context.Cause(ctx)
	}
	for _, s := range l.services {
		select {
		case <-s.process.Probe():
		case <-s.ended:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (l *leader) awaitReady(ctx context.Context, node, line string) error {
	if l.pass.env.Spec.GetTimeout() == nil {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, defaultReadyLimit, verdict.Failf("the service on %s was not ready after %v", node, defaultReadyLimit).
			WithRemedy("mend its ready line, or give the run a timeout to wait longer"))
		defer cancel()
	}
	var said testrun.Tail
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 500*time.Millisecond) {
		said.Take()
		var code int
		process, err := l.start(ctx, node, line, "ready")
		if err == nil {
			code, err = spawn.Wait(process, &said, &said)
		}
		if err == nil && code == 0 {
			l.output.Notef("the service on %s is ready", node)
			return nil
		} else if err = cmp.Or(context.Cause(ctx), err); err == nil {
			err = pause(ctx, wait)
		}
		if err != nil {
			l.output.Notef("%s", strings.TrimSpace("the service on "+node+" has not become ready. "+said.Take()))
			l.notReady = node
			return err
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
