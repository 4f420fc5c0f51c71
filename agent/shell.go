package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/snapshots"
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
		if exit, err := s.run(ctx, end); err != nil {
			s.send(&kilnv1.ServeShellRequest{Message: &kilnv1.ServeShellRequest_Failure{Failure: strings.ToValidUTF8(err.Error(), "?")}})
		} else {
			s.report(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_ExitCode{ExitCode: int32(exit.Code)}})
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

// run calls end when the stream has ended.
func (s *shell) run(ctx context.Context, end func()) (exit sandbox.Exit, _ error) {
	console, err := openConsole(s.spec.GetCommand().GetTerminal())
	if err != nil {
		return exit, err
	}
	defer console.Close()
	go func() {
		defer end()
		s.passInput(console)
	}()
	if err := s.fetchHistory(ctx); err != nil {
		return exit, fmt.Errorf("fetching the git history: %w", err)
	}
	shellCopy, err := s.copyWorkspace(ctx)
	if err != nil {
		return exit, err
	}
	defer func() {
		if err := shellCopy.Remove(); err != nil {
			s.log.Warn("cannot remove a shell's files", zap.Error(err))
		}
	}()
	node := s.currentNode()
	if s.spec.GetReserved() && len(node.Machine.GetGpus()) > 0 {
		node.Host.PrepareGPUs(ctx)
	}
	prepared := &job.Shell{Node: node, Spec: s.spec, Workspace: shellCopy, Notify: s.notify}
	defer prepared.Close()
	process, err := prepared.Process()
	if err != nil {
		return exit, err
	}
	s.report(&kilnv1.ShellOutput{Message: &kilnv1.ShellOutput_Started{Started: true}})
	exit, err = s.node.Sandbox.Attach(ctx, process, console, s.stdout(), s.stderr())
	if exit.OverMemory {
		err = errors.New("the shell has ended, since it went past the job's memory cap")
	} else if exit.TooManyProcesses {
		err = errors.New("the shell has ended, since it went past the node's cap on a job's processes")
	}
	return exit, err
}

func openConsole(terminal *kilnv1.Terminal) (*sandbox.Console, error) {
	if terminal == nil {
		return sandbox.OpenPipes()
	}
	console, err := sandbox.OpenTerminal()
	if err == nil {
		resize(console, terminal.GetSize())
	}
	return console, err
}

func (s *shell) copyWorkspace(ctx context.Context) (*snapshots.ShellCopy, error) {
	attempt := s.spec.GetAttempt()
	if attempt == nil {
		return s.snapshotStore.EmptyForShell()
	}
	// Most waits are for a copy, and end too soon to be worth a message.
	const noticeDelay = 2 * time.Second
	notice := time.AfterFunc(noticeDelay, func() { s.notify("Waiting for a build or another shell to finish with the workspace.") })
	notice.Stop()
	defer notice.Stop()
	shellCopy, err := s.snapshotStore.CopyForShell(ctx, snapshots.CopyRequest{Key: s.spec.GetWorkspace(), Attempt: job.SnapshotName(attempt),
		InPlace: !s.node.Sandbox.Enabled(), Waiting: sync.OnceFunc(func() { notice.Reset(noticeDelay) })})
	if errors.Is(err, snapshots.ErrGone) {
		err = fmt.Errorf("the workspace of build %d is no longer kept: a later build has used it, or it was evicted; "+
			"run 'kiln retry %[1]d', and open a shell in the new build", attempt.GetBuildId())
	} else if errors.Is(err, snapshots.ErrNoRoom) {
		err = fmt.Errorf("%w; ask its admin to free some", err)
	}
	return shellCopy, err
}
