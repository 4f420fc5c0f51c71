// Package shells joins a user's terminal to a shell that an agent runs, and decides who may have one.
package shells

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Shells holds the open shells. It is safe for concurrent use.
type Shells struct {
	Farm    *farm.Farm
	Store   *store.Store
	Content *content.Store
	Tokens  *auth.Tokens

	mu   sync.Mutex
	open []*Shell
}

// Open asks a node's agent for a shell, which lasts until ctx ends at the latest.
func (all *Shells) Open(ctx context.Context, caller auth.Caller, target *kilnv1.ShellTarget) (*Shell, error) {
	s := &Shell{id: rand.Text(), node: target.GetNode(), caller: caller.Token, guests: target.GetGuests(),
		Spec: &kilnv1.ShellSpec{Command: target.GetCommand(), User: caller.GetUser()}}
	if err := all.locate(s, target); err != nil {
		return nil, err
	}
	node, session, err := all.onlineNode(s.node)
	if err != nil {
		return nil, err
	}
	if s.Spec.Reserved, err = s.checkAccess(node); err != nil {
		return nil, err
	}
	if err := all.checkReach(s); err != nil {
		return nil, err
	}
	if (s.Spec.GetIsRunning() || len(s.Spec.GetUses()) > 0) && !slices.Contains(node.GetMachine().GetCapabilities(), kilnv1.CapTests) {
		return nil, refusal.New(refusal.Unfit, "the agent on %s is too old for such a shell; ask its admin to upgrade it", s.node)
	}
	s.Spec.TakenDevices = session.DevicesOfOthers(cmp.Or(s.host, s).caller.GetUser())
	s.Spec.SandboxKey = s.sandboxKey()
	all.Farm.Record(caller.TrailEvent("Shell", describe(target, s.node)))
	ctx, s.End = context.WithCancelCause(ctx)
	s.session, s.ended = session, ctx.Done()
	s.Input, s.Output = Relay[*kilnv1.ShellInput]{ctx, make(chan *kilnv1.ShellInput)}, Relay[*kilnv1.ShellOutput]{ctx, make(chan *kilnv1.ShellOutput)}
	go all.supervise(ctx, s)
	return s, nil
}

// supervise asks the agent to run a shell, and ends the shell once its user may no longer have it. It waits for neither side's stream.
func (all *Shells) supervise(ctx context.Context, s *Shell) {
	defer all.add(s)()
	defer s.session.KeepNode()()
	s.session.Send(&kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_OpenShell{OpenShell: &kilnv1.OpenShell{Id: s.id}}})
	defer s.session.Send(&kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_CloseShell{CloseShell: &kilnv1.CloseShell{Id: s.id}}})
	var hostEnded <-chan struct{}
	if s.host != nil {
		hostEnded = s.host.ended
	}
	for ctx.Err() == nil {
		changed := all.Farm.NodesChanged()
		if err := all.checkStillAllowed(s); err != nil {
			s.End(err)
		}
		select {
		case <-changed:
		case <-hostEnded:
			s.End(refusal.New(refusal.Unfit, "the shell has ended, with that of %s", s.host.caller.GetUser()))
		case <-ctx.Done():
		}
	}
}

func (all *Shells) add(s *Shell) (remove func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = append(all.open, s)
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.open = slices.DeleteFunc(all.open, func(other *Shell) bool { return other == s })
	}
}

// Accept returns, once, a shell that the caller's node was asked for.
func (all *Shells) Accept(caller *kilnv1.Token, id string) (*Shell, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.open {
		if s.id == id && s.node == caller.GetNode() && !s.answered {
			s.answered = true
			return s, nil
		}
	}
	return nil, refusal.New(refusal.Stale, "nobody waits for this shell")
}

// SendTree sends what a shell on the caller's node uses under a name, or for "" the history of its build.
// It leaves out what the trees in have share with that.
func (all *Shells) SendTree(caller *kilnv1.Token, id, use string, have []blob.Digest, send func([]byte) error) error {
	s := all.find(caller.GetNode(), id)
	if s == nil {
		return refusal.New(refusal.Stale, "this shell is not open")
	}
	root := s.Spec.GetSource().GetHistory()
	if i := slices.IndexFunc(s.Spec.GetUses(), func(u *kilnv1.Use) bool { return u.GetName() == use }); i >= 0 {
		root = s.Spec.GetUses()[i].GetInstalledTree()
	}
	roots, _ := content.ParseRoots(root) // It has been accepted before.
	return all.Content.SendTrees(roots, have, send)
}

func (all *Shells) find(node, id string) *Shell {
	all.mu.Lock()
	defer all.mu.Unlock()
	if i := slices.IndexFunc(all.open, func(s *Shell) bool { return s.id == id && s.node == node }); i >= 0 {
		return all.open[i]
	}
	return nil
}

// Count returns how many shells are open.
func (all *Shells) Count() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.open)
}
