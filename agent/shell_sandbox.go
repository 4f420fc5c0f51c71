package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/snapshots"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// shellSandbox is a sandbox with a copy of a workspace, for one or more shells.
type shellSandbox struct {
	instance *sandbox.Instance
	env      []string
	dir      string
	// close ends its processes, and removes its files.
	close func()
}

func (b *shellSandbox) whyEnded() error {
	switch exit, err := b.instance.Close(); {
	case exit.OverMemory:
		return errors.New("the shell has ended, since it went past the job's memory cap")
	case exit.TooManyProcesses:
		return errors.New("the shell has ended, since it went past the node's cap on a job's processes")
	default:
		return cmp.Or(err, errors.New("the shell has ended, since its sandbox was killed"))
	}
}

// shellSandboxes keeps each sandbox for as long as a shell is in it. It is safe for concurrent use.
type shellSandboxes struct {
	mu    sync.Mutex
	byKey map[string]*sharedSandbox
}

type sharedSandbox struct {
	// shells counts those that are in it, or wait to be. The lock of shellSandboxes guards it.
	shells int
	// opening is held by the shell that looks at box, or sets it.
	opening chan struct{}
	box     *shellSandbox
}

// enter returns the sandbox with a key. It calls open if there is none.
func (all *shellSandboxes) enter(ctx context.Context, key string, open func(context.Context) (*shellSandbox, error), notify func(string)) (_ *shellSandbox, leave func(), err error) {
	shared := all.add(key)
	leave = func() { all.remove(key, shared) }
	select {
	case shared.opening <- struct{}{}:
		defer func() { <-shared.opening }()
	case <-ctx.Done():
		leave()
		return nil, nil, context.Cause(ctx)
	}
	if shared.box != nil {
		notify("The shell has joined one that is open already.")
	} else if shared.box, err = open(ctx); err != nil {
		leave()
	}
	return shared.box, leave, err
}

func (all *shellSandboxes) add(key string) *sharedSandbox {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey == nil {
		all.byKey = map[string]*sharedSandbox{}
	}
	if all.byKey[key] == nil {
		all.byKey[key] = &sharedSandbox{opening: make(chan struct{}, 1)}
	}
	all.byKey[key].shells++
	return all.byKey[key]
}

func (all *shellSandboxes) remove(key string, shared *sharedSandbox) {
	all.mu.Lock()
	shared.shells--
	isLast := shared.shells == 0
	if isLast {
		delete(all.byKey, key)
	}
	all.mu.Unlock()
	if isLast && shared.box != nil {
		shared.box.close()
	}
}

// openSandbox returns a sandbox that outlasts ctx, since other shells may join it.
func (s *shell) openSandbox(ctx context.Context) (*shellSandbox, error) {
	if err := s.fetchHistory(ctx); err != nil {
		return nil, fmt.Errorf("fetching the git history: %w", err)
	}
	shellCopy, err := s.copyWorkspace(ctx)
	if err != nil {
		return nil, err
	}
	node := s.currentNode()
	if s.spec.GetReserved() && len(node.Machine.GetGpus()) > 0 {
		node.Host.PrepareGPUs(ctx)
	}
	prepared := &job.Shell{Node: node, Spec: s.spec, Workspace: shellCopy, Notify: s.notify, FetchUse: func(use *kilnv1.Use) error {
		return s.receiveSource(ctx, &kilnv1.FetchSourceRequest{Shell: s.id, Use: use.GetName()})
	}}
	box := &shellSandbox{}
	box.close = func() {
		if box.instance != nil {
			_, _ = box.instance.Close() // Its shells have ended.
		}
		prepared.Close()
		if err := shellCopy.Remove(); err != nil {
			s.log.Warn("cannot remove a shell's files", zap.Error(err))
		}
	}
	process, err := prepared.Process()
	if err == nil {
		box.env, box.dir = process.Env, process.Dir
		box.instance, err = node.Sandbox.Open(context.WithoutCancel(ctx), process)
	}
	if err != nil {
		box.close()
		return nil, err
	}
	return box, nil
}

func (s *shell) copyWorkspace(ctx context.Context) (*snapshots.ShellCopy, error) {
	attempt := s.spec.GetAttempt()
	if attempt == nil {
		return s.snapshotStore.EmptyForShell()
	}
	waiting, done := s.noticeOfWait("Waiting for a build or another shell to finish with the workspace.")
	defer done()
	shellCopy, err := s.snapshotStore.CopyForShell(ctx, snapshots.CopyRequest{Key: s.spec.GetWorkspace(), Attempt: job.SnapshotName(attempt),
		InPlace: !s.node.Sandbox.Enabled(), Waiting: waiting})
	if errors.Is(err, snapshots.ErrGone) {
		err = fmt.Errorf("the workspace of build %d is no longer kept: a later build has used it, or it was evicted; "+
			"run 'kiln retry %[1]d', and open a shell in the new build", attempt.GetBuildId())
	} else if errors.Is(err, snapshots.ErrNoRoom) {
		err = fmt.Errorf("%w; ask its admin to free some", err)
	}
	return shellCopy, err
}
