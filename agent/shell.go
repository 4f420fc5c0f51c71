package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/tracer"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// shellsOfSession holds the function that ends each of a session's shells, by the shell's id.
type shellsOfSession map[string]context.CancelFunc

func (s shellsOfSession) close(id string) {
	if end := s[id]; end != nil {
		end()
		delete(s, id)
	}
}

// startShell serves a shell until ctx ends, or end is called.
func (a *agent) startShell(ctx context.Context, id string) (end context.CancelFunc) {
	ctx, end = context.WithCancel(ctx)
	a.running.Go(func() {
		defer end()
		s, err := a.answerShell(ctx, id)
		if err != nil {
			return // The user has gone, or the session has.
		}
		a.countShell(1)
		defer a.countShell(-1)
		a.log.Info("shell opened", zap.Uint64("build", s.spec.GetAttempt().GetBuildId()))
		run := s.runInCopy
		if s.spec.GetIsRunning() {
			run = s.runInJob
		}
		if code, err := run(ctx); err != nil {
			s.send(&kilnv1.ServeShellRequest{Message: &kilnv1.ServeShellRequest_Failure{Failure: strings.ToValidUTF8(err.Error(), "?")}})
		} else {
			s.report(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_ExitCode{ExitCode: int32(code)}})
		}
		<-ctx.Done() // To end the call sooner would drop what is on its way.
	})
	return end
}

func (a *agent) countShell(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.openShells, a.lastBusy = a.openShells+change, time.Now()
}

// shell is the agent's side of one `kiln shell`.
type shell struct {
	*agent
	*shellStream
	id   string
	spec *kilnv1.ShellSpec
}

func (a *agent) answerShell(ctx context.Context, id string) (*shell, error) {
	stream, err := a.shells.ServeShell(ctx)
	if err != nil {
		return nil, err
	}
	s := &shell{agent: a, id: id, shellStream: &shellStream{stream: stream}}
	s.send(&kilnv1.ServeShellRequest{Message: &kilnv1.ServeShellRequest_Id{Id: id}})
	first, err := stream.Recv()
	s.spec = first.GetSpec()
	return s, err
}

// runInJob runs the shell beside the step of a running job.
func (s *shell) runInJob(ctx context.Context) (int, error) {
	waiting, done := s.noticeOfWait("Waiting for one of the job's steps to start.")
	visits := s.visits()
	if visits == nil {
		return 0, job.ErrJobEnded
	}
	visit, err := visits.Join(ctx, waiting)
	if done(); err != nil {
		return 0, err
	}
	s.notify(fmt.Sprintf("The shell has joined the step %s, and ends with it. The next build starts from nothing.", visit.Step))
	if reason := whyNoDebugger(s.node.Tracing); reason != "" {
		s.notify("gdb -p may be refused on this node, since " + reason + ".")
	}
	code, err := s.attach(ctx, visit.Client, visit.Env, visit.Dir)
	if errors.Is(err, spawn.ErrEnded) {
		err = fmt.Errorf("the shell has ended, with the step %s", visit.Step)
	}
	return code, err
}

// visits returns nil if the agent no longer has the shell's attempt. An assignment comes before any shell for it.
func (s *shell) visits() *job.Visits {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.attempts[idOf(s.spec.GetAttempt())]; held != nil {
		return held.visits
	}
	return nil
}

func whyNoDebugger(tracing tracer.Method) string {
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] != '0' {
		return "its sysctl kernel.yama.ptrace_scope is not 0"
	} else if tracing == tracer.Ptrace {
		return "kiln traces steps there with ptrace"
	}
	return ""
}

// runInCopy runs the shell in a sandbox that only shells use.
func (s *shell) runInCopy(ctx context.Context) (int, error) {
	box, leave, err := s.shellSandboxes.enter(ctx, cmp.Or(s.spec.GetSandboxKey(), s.id), s.openSandbox, s.notify)
	if err != nil {
		return 0, err
	}
	defer leave()
	code, err := s.attach(ctx, box.instance.Client, box.env, box.dir)
	if errors.Is(err, spawn.ErrEnded) && ctx.Err() == nil {
		err = box.whyEnded()
	}
	return code, err
}

// attach runs the user's command in a sandbox, and returns its exit code.
func (s *shell) attach(ctx context.Context, client *spawn.Client, env []string, dir string) (int, error) {
	process, err := client.Start(ctx, job.ShellProcess(s.spec, env, dir))
	if err != nil {
		return 0, err
	}
	s.report(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Started{Started: true}})
	go s.passInput(process)
	return spawn.Wait(process, s.stdout(), s.stderr())
}

// noticeOfWait tells the user of a wait only if it lasts. Most end too soon to be worth a message.
func (s *shell) noticeOfWait(line string) (waiting, done func()) {
	const delay = 2 * time.Second
	notice := time.AfterFunc(delay, func() { s.notify(line) })
	notice.Stop()
	return sync.OnceFunc(func() { notice.Reset(delay) }), func() { notice.Stop() }
}
