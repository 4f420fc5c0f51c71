package farm

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Shell joins a user's call to an agent's. It is in memory only, and does not outlast a connection.
type Shell struct {
	Spec   *kilnv1.ShellSpec
	Input  Relay[*kilnv1.ShellInput]
	Output Relay[*kilnv1.ShellOutput]
	// End has the agent stop the shell's processes. The user is told the first cause.
	End context.CancelCauseFunc

	id, node string
	caller   *kilnv1.Token
	session  *Session
	// answered is guarded by the lock of shells.
	answered bool
}

// Relay hands one direction's messages over, until the shell ends.
type Relay[T any] struct {
	shell    context.Context
	messages chan T
}

// Put waits until the message is taken, or the shell has ended.
func (r Relay[T]) Put(message T) {
	select {
	case r.messages <- message:
	case <-r.shell.Done():
	}
}

// Take returns the next message, or why the shell has ended.
func (r Relay[T]) Take() (message T, err error) {
	select {
	case message = <-r.messages:
	case <-r.shell.Done():
		err = context.Cause(r.shell)
	}
	return message, err
}

// shells are those that are open.
type shells struct {
	mu   sync.Mutex
	open []*Shell
}

// OpenShell asks a node's agent for a shell, which lasts until ctx ends at the latest.
func (f *Farm) OpenShell(ctx context.Context, caller auth.Caller, target *kilnv1.ShellTarget) (*Shell, error) {
	s := &Shell{id: rand.Text(), node: target.GetNode(), caller: caller.Token, Spec: &kilnv1.ShellSpec{Command: target.GetCommand()}}
	if err := f.locateShell(s, target); err != nil {
		return nil, err
	}
	node, session, err := f.nodeForShell(s.node)
	if err != nil {
		return nil, err
	}
	if s.Spec.Reserved, err = s.admit(node); err != nil {
		return nil, err
	}
	s.Spec.TakenDevices = f.devicesOfOthers(session.node, caller.GetUser())
	f.Record(caller.Did("Shell", describeShell(target, s.node)))
	ctx, s.End = context.WithCancelCause(ctx)
	s.session = session
	s.Input, s.Output = Relay[*kilnv1.ShellInput]{ctx, make(chan *kilnv1.ShellInput)}, Relay[*kilnv1.ShellOutput]{ctx, make(chan *kilnv1.ShellOutput)}
	go f.attend(ctx, s)
	return s, nil
}

// attend has the agent run a shell for as long as its user wants it, and may have it. It waits for neither's stream.
func (f *Farm) attend(ctx context.Context, s *Shell) {
	defer f.shells.add(s)()
	s.tell(&kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_OpenShell{OpenShell: &kilnv1.OpenShell{Id: s.id}}})
	defer s.tell(&kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_CloseShell{CloseShell: &kilnv1.CloseShell{Id: s.id}}})
	for ctx.Err() == nil {
		changed := f.nodesChanged.Next()
		if err := f.reviewShell(s); err != nil {
			s.End(err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (s *Shell) tell(message *kilnv1.SessionResponse) {
	s.session.farm.locked(func() { s.session.post(letter{message: message}) })
}

// Lost is the cause for a shell whose agent is gone.
func (s *Shell) Lost() error {
	return refusal.New(refusal.Unfit, "the shell has ended, since the agent on %s has stopped, or is out of reach", s.node)
}

func (all *shells) add(s *Shell) (remove func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = append(all.open, s)
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.open = slices.DeleteFunc(all.open, func(other *Shell) bool { return other == s })
	}
}

func (all *shells) anyOn(node string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.ContainsFunc(all.open, func(s *Shell) bool { return s.node == node })
}

// AwaitedShell returns, once, a shell that the caller's node was asked for.
func (f *Farm) AwaitedShell(caller *kilnv1.Token, id string) (*Shell, error) {
	f.shells.mu.Lock()
	defer f.shells.mu.Unlock()
	for _, s := range f.shells.open {
		if s.id == id && s.node == caller.GetNode() && !s.answered {
			s.answered = true
			return s, nil
		}
	}
	return nil, refusal.New(refusal.Stale, "nobody waits for this shell")
}

// SendShellHistory sends the history of the build that a shell on the caller's node is in, less what the trees in have share with it.
func (f *Farm) SendShellHistory(caller *kilnv1.Token, id string, have []blob.Digest, send func([]byte) error) error {
	s := f.shells.find(caller.GetNode(), id)
	if s == nil {
		return refusal.New(refusal.Stale, "this shell is not open")
	}
	roots, _ := parseTrees(s.Spec.GetSource().GetHistory()) // It has been accepted before.
	return f.sendTrees(roots, have, send)
}

func (all *shells) find(node, id string) *Shell {
	all.mu.Lock()
	defer all.mu.Unlock()
	if i := slices.IndexFunc(all.open, func(s *Shell) bool { return s.id == id && s.node == node }); i >= 0 {
		return all.open[i]
	}
	return nil
}

// OpenShells returns how many shells are open.
func (f *Farm) OpenShells() int {
	f.shells.mu.Lock()
	defer f.shells.mu.Unlock()
	return len(f.shells.open)
}
