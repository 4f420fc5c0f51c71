// Package multinode connects the nodes of a run, so that each can start processes in the others' sandboxes.
//
// The nodes talk to each other directly. The coordinator only introduces them, so a run goes on while it is away.
// The first node leads: it links up with the others, and has the run's one log and verdict.
package multinode

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/spool"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ErrOtherNode marks an error that is no fault of this node.
var ErrOtherNode = errors.New("the run has lost a node")

// A Starter starts a process in one sandbox.
type Starter = func(context.Context, *kilnv1.ShellCommand) (spawn.Process, error)

// Member is this node's part in one attempt of a run. It is safe for concurrent use.
type Member struct {
	run   *kilnv1.Run
	nodes []*kilnv1.RunNode
	index int
	// hostnames has each node's name inside the run's sandboxes.
	hostnames []string
	// conns has a connection to each of the other nodes. It is made on first use.
	conns  []*grpc.ClientConn
	server *grpc.Server
	// lifetime ends with Close.
	lifetime context.Context
	end      context.CancelFunc

	// offered is closed once startHere is set.
	offered   chan struct{}
	startHere Starter
	follower  follower
}

// Options say how to join a run.
type Options struct {
	Assignment *kilnv1.RunAssignment
	// Address is the one at which the other nodes reach this one.
	Address netip.Addr
	Cores   int
	HasRDMA bool
	// Meet gives the coordinator this node's endpoint, and returns all the nodes with theirs.
	Meet func(context.Context, *kilnv1.RunEndpoint) ([]*kilnv1.RunNode, error)
	// Spool has what this node prints. It goes to the first node, unless this is the first.
	Spool *spool.Spool
}

// Join returns once every node of the run listens. The caller must close the member.
func Join(ctx context.Context, o Options) (*Member, error) {
	listener, certificate, endpoint, err := listen(ctx, o.Address)
	if err != nil {
		return nil, err
	}
	endpoint.Cores, endpoint.HasRdma = int32(o.Cores), o.HasRDMA
	m := &Member{run: o.Assignment.GetRun(), index: int(o.Assignment.GetNode()), offered: make(chan struct{}), follower: newFollower(o.Spool)}
	if m.nodes, err = o.Meet(ctx, endpoint); err == nil {
		err = checkAddresses(m.nodes)
	}
	for i := 0; i < len(m.nodes) && err == nil; i++ {
		var conn *grpc.ClientConn
		conn, err = dial(certificate, m.nodes[i].GetEndpoint())
		m.conns = append(m.conns, conn)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	m.lifetime, m.end = context.WithCancel(context.WithoutCancel(ctx))
	m.hostnames, m.server = hostnamesOf(m.nodes), newServer(certificate, m.nodes)
	kilnv1.RegisterRunServiceServer(m.server, service{member: m})
	go m.server.Serve(listener) //nolint:errcheck // The other nodes notice.
	return m, nil
}

// Close ends the node's connections, once what is on its way has been sent.
func (m *Member) Close() {
	const patience = 5 * time.Second
	m.end()
	for _, conn := range m.conns {
		_ = conn.Close()
	}
	defer time.AfterFunc(patience, m.server.Stop).Stop()
	m.server.GracefulStop()
}

// IsFirst reports whether this node leads the run.
func (m *Member) IsFirst() bool { return m.index == 0 }

// Name returns this node's name.
func (m *Member) Name() string { return m.nodes[m.index].GetName() }

// Names returns the names of all the nodes.
func (m *Member) Names() []string { return m.NodesOf("") }

// NodesOf returns the names of a target's nodes, or of all for "".
func (m *Member) NodesOf(target string) (names []string) {
	for _, node := range m.nodes {
		if target == "" || m.targetOf(node) == target {
			names = append(names, node.GetName())
		}
	}
	return names
}

func (m *Member) targetOf(node *kilnv1.RunNode) string {
	return m.run.GetGroups()[node.GetGroup()].GetTarget()
}

// Offer lets the run's nodes start processes here. It must be called only once.
func (m *Member) Offer(start Starter) {
	m.startHere = start
	close(m.offered)
}

// Start starts a process in the run's sandbox on a node, which may be this one. The node is given by its name or its address.
func (m *Member) Start(ctx context.Context, node string, command *kilnv1.ShellCommand) (spawn.Process, error) {
	switch i := m.find(node); i {
	case -1:
		return nil, fmt.Errorf("%.100q is not in this run, whose nodes are %s", node, strings.Join(m.Names(), ", "))
	case m.index:
		select {
		case <-m.offered:
			return m.startHere(ctx, command)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	default:
		return startRemote(ctx, m.conns[i], m.nodes[i].GetName(), command)
	}
}

func (m *Member) find(name string) int {
	if name == "localhost" {
		return m.index
	}
	if i := slices.IndexFunc(m.nodes, func(node *kilnv1.RunNode) bool {
		return node.GetName() == name || node.GetEndpoint().GetAddress() == name
	}); i >= 0 {
		return i
	}
	return slices.Index(m.hostnames, name)
}
