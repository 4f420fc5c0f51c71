package farm

import (
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
)

type node struct {
	record  *kilnv1.Node
	session *Session // nil while offline
	// leaseFrom is when the agent was last heard, or when the coordinator started.
	leaseFrom time.Time
	jobs      map[*job]bool
	// shells counts the node's open shells, and removals counts the calls of RemoveNode in progress.
	shells, removals int
	// reservation is the id of the active reservation that watchers were last told of, or 0.
	reservation uint64
	pool        poolState
}

// setNode puts a stored record into memory. A new node starts offline.
func (f *Farm) setNode(record *kilnv1.Node) {
	name := record.GetName()
	if f.nodes[name] == nil {
		f.nodes[name] = &node{leaseFrom: time.Now(), jobs: map[*job]bool{}}
	}
	if !proto.Equal(f.nodes[name].record.GetDrain(), record.GetDrain()) {
		f.nodesChanged.Notify()
	}
	f.nodes[name].record = record
	f.scheduler.SetNode(name, record.GetMachine())
}

func (f *Farm) nodeView(n *node) *kilnv1.Node {
	view := proto.CloneOf(n.record)
	view.State, view.RunningJobs, view.Reservation = n.state(), int32(len(n.jobs)), f.calendars[view.GetName()].At(time.Now())
	if n.session != nil {
		view.SeenAt, view.Obstacle = timestamppb.New(n.leaseFrom), n.session.obstacle
	}
	return view
}

func (n *node) state() kilnv1.NodeState {
	switch {
	case n.session == nil:
		return kilnv1.NodeState_NODE_STATE_OFFLINE
	case n.record.GetDrain() != nil:
		return kilnv1.NodeState_NODE_STATE_DRAINED
	case n.session.obstacle != "":
		return kilnv1.NodeState_NODE_STATE_UNFIT
	}
	return kilnv1.NodeState_NODE_STATE_ONLINE
}

// Join gives an agent a credential of its own. An offline node's name may be taken, as after a reinstall.
func (f *Farm) Join(caller *kilnv1.Token, request *kilnv1.JoinRequest) error {
	name := request.GetName()
	if err := recipe.CheckName(name); err != nil {
		return refusal.New(refusal.Invalid, "--name: %v", err)
	}
	name = joiningNodeName(caller, name)
	if len(request.GetSecretHash()) != sha256.Size {
		return refusal.New(refusal.Invalid, "the secret's hash must be a SHA-256")
	}
	if n, err := f.Node(name); err == nil && n.GetState() != kilnv1.NodeState_NODE_STATE_OFFLINE {
		return refusal.New(refusal.Conflict, "a node named %s is online; give this agent another --name", name)
	}
	return f.tokens.Enrol(caller, name, [sha256.Size]byte(request.GetSecretHash()))
}

// Nodes returns every node, by name.
func (f *Farm) Nodes() []*kilnv1.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	var nodes []*kilnv1.Node
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		nodes = append(nodes, f.nodeView(f.nodes[name]))
	}
	return nodes
}

// Node returns one node.
func (f *Farm) Node(name string) (*kilnv1.Node, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.node(name)
	if err != nil {
		return nil, err
	}
	return f.nodeView(n), nil
}

func (f *Farm) node(name string) (*node, error) {
	if n := f.nodes[name]; n != nil {
		return n, nil
	}
	return nil, refusal.New(refusal.NotFound, "no node is named %q; 'kiln node ls' lists them", name)
}

// RemoveNode forgets an offline node, and revokes its credential.
func (f *Farm) RemoveNode(name string) error {
	var n *node
	err := f.change(func(b *batch) (err error) {
		n, err = b.beginRemoval(name)
		return err
	})
	if n != nil {
		defer f.locked(func() { n.removals-- })
	}
	if err != nil {
		return err
	}
	// The credential goes first: after a crash between the two, the admin can still remove the node.
	if err := f.tokens.Revoke(auth.NodeCredential(name)); err != nil && !errtype.Is[*refusal.Error](err) {
		return err
	}
	return f.change(func(b *batch) error {
		if f.nodes[name] == n { // Another call may have removed it.
			b.changes.RemovedNodes = append(b.changes.RemovedNodes, name)
		}
		return nil
	})
}

// beginRemoval takes back an offline node's jobs and reservations, and keeps its agent from connecting.
func (b *batch) beginRemoval(name string) (*node, error) {
	n, err := b.farm.node(name)
	if err != nil {
		return nil, err
	} else if n.session != nil || b.connecting[name] {
		return nil, refusal.New(refusal.Unfit, "%s is online; stop its agent first", name)
	}
	n.removals++
	b.abandon(name+" was removed", b.jobsOn(n)...)
	for _, r := range b.calendars()[name].From(time.Now()) {
		b.release(r, time.Now())
	}
	return n, nil
}
