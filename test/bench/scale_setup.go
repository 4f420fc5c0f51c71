//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// simulation plays the agents and users of a real coordinator. The first of them to fail cancels ctx.
type simulation struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	players sync.WaitGroup
	farm    *farm
	size    farmSize
	figures scaleFigures

	tree   blob.Digest
	joiner kilnv1.AgentServiceClient
	users  []kilnv1.BuildServiceClient

	// The agents send these, and never have to wait for room.
	welcomes  chan struct{}
	attempts  chan simulatedAttempt
	latencies chan time.Duration
}

func newSimulation(ctx context.Context, f *farm, size farmSize) *simulation {
	s := &simulation{farm: f, size: size, welcomes: make(chan struct{}, 2*size.agents),
		attempts: make(chan simulatedAttempt, size.jobs), latencies: make(chan time.Duration, size.jobs)}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	return s
}

func (s *simulation) close() {
	s.fail(nil)
	s.players.Wait()
}

// play runs a part in the background.
func (s *simulation) play(part func() error) {
	s.players.Go(func() {
		if err := part(); err != nil {
			s.fail(err)
		}
	})
}

// dial makes a connection that lasts as long as the simulation.
func (s *simulation) dial(token transport.Token) (*grpc.ClientConn, error) {
	conn, err := transport.Dial(token, "")
	if err == nil {
		context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// each makes count calls, as many at a time as there are users.
func (s *simulation) each(count int, call func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(simulatedUsers)
	for i := 0; i < count && s.ctx.Err() == nil; i++ {
		group.Go(func() error {
			if err := call(i); err != nil {
				s.fail(err)
			}
			return nil
		})
	}
	_ = group.Wait() // The context has the first error.
	return context.Cause(s.ctx)
}

// receive waits for what the agents send, and gives up on a coordinator that has stalled.
func receive[T any](s *simulation, from <-chan T) (value T, err error) {
	const patience = 2 * time.Minute
	select {
	case value = <-from:
	case <-s.ctx.Done():
		err = context.Cause(s.ctx)
	case <-time.After(patience):
		err = fmt.Errorf("the agents have heard nothing for %v", patience)
	}
	return value, err
}

func (s *simulation) createTokens() error {
	for i := range simulatedUsers {
		conn, err := s.dialAs(fmt.Sprint("user", i), kilnv1.Role_ROLE_DEVELOPER)
		if err != nil {
			return err
		}
		s.users = append(s.users, kilnv1.NewBuildServiceClient(conn))
	}
	conn, err := s.dialAs("joiner", kilnv1.Role_ROLE_AGENT)
	if err != nil {
		return err
	}
	s.joiner = kilnv1.NewAgentServiceClient(conn)
	empty, err := tree.Scan(s.ctx, nil, tree.DefaultLimit, nil)
	if err != nil {
		return err
	}
	s.tree = empty.Root
	return transport.Upload(s.ctx, kilnv1.NewBlobServiceClient(s.farm.conn), empty, empty.Blobs())
}

func (s *simulation) dialAs(name string, role kilnv1.Role) (*grpc.ClientConn, error) {
	reply, err := kilnv1.NewTokenServiceClient(s.farm.conn).CreateToken(s.ctx, &kilnv1.CreateTokenRequest{Name: name, Role: role})
	if err != nil {
		return nil, err
	}
	token, err := transport.ParseToken(reply.GetText())
	if err != nil {
		return nil, err
	}
	return s.dial(token)
}

func (s *simulation) startAgent(i int) error {
	credential := s.farm.token
	credential.Secret = transport.NewSecret()
	if _, err := s.joiner.Join(s.ctx, &kilnv1.JoinRequest{Name: fmt.Sprintf("node%04d", i), SecretHash: credential.Secret.Hash()}); err != nil {
		return err
	}
	conn, err := s.dial(credential)
	if err != nil {
		return err
	}
	agent := &simulatedAgent{simulation: s, client: kilnv1.NewAgentServiceClient(conn), machine: simulatedMachine(i), held: map[*kilnv1.AttemptRef]bool{}}
	s.play(agent.run)
	return nil
}
