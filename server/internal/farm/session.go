package farm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Session is one connection of an agent. The farm's lock guards it.
type Session struct {
	farm     *Farm
	name     string // the node's
	node     *node
	instance string
	// reconciled is false until the node may be given jobs, and obstacle is why its agent wants none.
	reconciled bool
	obstacle   string
	// outbox keeps the farm from ever waiting for a slow agent.
	outbox  []outgoing
	ended   error
	changed wake.Signal
}

// outgoing is a message that waits to be sent to an agent. For an assignment, the source and the target's spec are read just before it is sent.
type outgoing struct {
	message *kilnv1.SessionResponse
	target  string
}

// Connect starts a session for the caller's node. It replaces an earlier session, unless a second live agent holds that.
func (f *Farm) Connect(ctx context.Context, caller *kilnv1.Token, hello *kilnv1.Hello) (*Session, error) {
	if hello.GetProtocol() == 0 || hello.GetInstance() == "" || hello.GetMachine().GetSlots() < 1 {
		return nil, refusal.New(refusal.Invalid, "a session opens with a Hello that has a protocol, an instance and a slot")
	}
	if err := f.awaitPredecessor(ctx, caller.GetNode(), hello.GetInstance()); err != nil {
		return nil, err
	}
	setAllocation(caller, hello.GetMachine())
	record := &kilnv1.Node{Name: caller.GetNode(), Machine: hello.GetMachine(), JoinedAt: caller.GetCreatedAt(), SeenAt: timestamppb.Now()}
	s := &Session{farm: f, name: caller.GetNode(), instance: hello.GetInstance()}
	// The node is on disk before any attempt can name it.
	err := f.change(func(b *batch) error {
		if n := f.nodes[s.name]; n != nil && n.removals > 0 {
			return refusal.New(refusal.Stale, "%s is being removed", s.name)
		}
		record.Drain, record.Strikes = b.nodeRecord(s.name).GetDrain(), b.nodeRecord(s.name).GetStrikes()
		b.nodes[s.name], b.connecting[s.name] = record, true
		b.afterCommit(s.takeOver)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := f.change(func(b *batch) error { return s.open(b, hello) }); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// takeOver makes this the node's current session. The node gets no job until open has reconciled it.
func (s *Session) takeOver() {
	s.node = s.farm.nodes[s.name]
	s.farm.endSession(s.node, refusal.New(refusal.Stale, "another connection has taken over as %s", s.name))
	s.node.session = s
	s.farm.leases.renew(s.node, time.Now())
}

func (s *Session) open(b *batch, hello *kilnv1.Hello) error {
	if s.ended != nil {
		return s.ended
	}
	f := s.farm
	// Welcome must be the first message. Earlier messages are dropped, and reconcile sends them again.
	s.outbox = []outgoing{{message: &kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_Welcome{Welcome: &kilnv1.Welcome{
		Protocol: min(kilnv1.Protocol, hello.GetProtocol()), HeartbeatInterval: durationpb.New(f.leases.length / heartbeatsPerLease),
	}}}}}
	f.scheduler.SetWorkspaces(s.name, hello.GetWorkspaces())
	s.reconciled, s.obstacle = true, hello.GetFitness().GetObstacle()
	f.updateScheduler(s.node, b.nodeRecord(s.name))
	s.reconcile(b, hello.GetAttempts())
	b.afterCommit(func() {
		f.log.Info("node online", zap.String("node", s.name))
		f.nodesChanged.Notify()
	})
	return nil
}

// reconcile compares the attempts that an agent holds with those that it should hold. This recovers from a restart of either
// side, a lost connection and a lost cancellation.
func (s *Session) reconcile(b *batch, held []*kilnv1.AttemptRef) {
	holds := map[*job]bool{}
	for _, ref := range held {
		j := b.runningJob(s.name, ref)
		holds[j] = true
		if j == nil {
			b.afterCommit(func() { s.stop(ref, "given up by the coordinator") })
		}
	}
	var lost []*job
	for _, j := range b.jobsOn(s.node) {
		record := b.record(j)
		switch part, index := record.LastAttempt().On(s.name); {
		case holds[j]:
			b.afterCommit(j.stopIfCancelled)
		case record.GetCancelledBy() != "" || part.GetAgentInstance() != s.instance:
			lost = append(lost, j)
		case part.GetEndpoint() == nil:
			b.afterCommit(func() { j.assign(s.node) }) // It never arrived.
		case index == 0: // Any other node of a run has done its part, and has told the first.
			lost = append(lost, j)
		}
	}
	b.loseAgent(s.node, "the agent on "+s.name+" was restarted", lost)
}

func (f *Farm) endSession(n *node, cause error) {
	if n.session == nil {
		return
	}
	n.session.ended = cause
	n.session.changed.Notify()
	n.session, n.record = nil, proto.CloneOf(n.record)
	n.record.SeenAt = timestamppb.New(n.leaseFrom)
	f.scheduler.SetOnline(n.record.GetName(), false)
	f.nodesChanged.Notify()
}

func (s *Session) post(l outgoing) {
	s.outbox = append(s.outbox, l)
	s.changed.Notify()
}

func (s *Session) stop(ref *kilnv1.AttemptRef, reason string) {
	s.post(outgoing{message: &kilnv1.SessionResponse{Message: &kilnv1.SessionResponse_Stop{Stop: &kilnv1.Stop{Attempt: ref, Reason: reason}}}})
}

// stopOn tells those of the nodes that are online to stop an attempt.
func stopOn(nodes []*node, ref *kilnv1.AttemptRef, reason string) {
	for _, n := range nodes {
		if n.session != nil {
			n.session.stop(ref, reason)
		}
	}
}

// Next waits for messages to the agent. It fails once the session has ended.
func (s *Session) Next(ctx context.Context) ([]*kilnv1.SessionResponse, error) {
	for {
		s.farm.mu.Lock()
		changed, waiting, ended := s.changed.Next(), s.outbox, s.ended
		s.outbox = nil
		s.farm.mu.Unlock()
		if ended != nil {
			return nil, ended
		} else if len(waiting) > 0 {
			return s.complete(waiting)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// complete reads the assignments' sources and specs, without the farm's lock. It gives up an assignment that cannot be read.
func (s *Session) complete(waiting []outgoing) (messages []*kilnv1.SessionResponse, _ error) {
	for _, l := range waiting {
		if assignment := l.message.GetAssignment(); assignment == nil {
			messages = append(messages, l.message)
		} else if err := s.readJob(assignment, l.target); err == nil {
			messages = append(messages, l.message)
		} else if err := s.giveUpUnread(assignment.GetAttempt(), err); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func (s *Session) readJob(assignment *kilnv1.Assignment, target string) error {
	f := s.farm
	var sourceErr, specErr error
	assignment.Source, sourceErr = f.store.Source(assignment.GetAttempt().GetBuildId())
	assignment.Spec, specErr = f.store.Spec(assignment.GetAttempt().GetBuildId(), target)
	if run := assignment.GetRun(); run != nil && specErr == nil {
		var tested *kilnv1.JobSpec
		if tested, specErr = f.store.Spec(assignment.GetAttempt().GetBuildId(), run.GetRun().GroupOfNode(int(run.GetNode())).GetTarget()); specErr == nil {
			assignment.Spec = recipe.SpecOnNode(assignment.GetSpec(), tested)
		}
	}
	if specErr == nil {
		assignment.Secrets, specErr = s.readSecrets(assignment)
	}
	needsHistory := assignment.GetSpec().GetFullHistory() || f.historyNeeds.Has(assignment.GetOwner(), assignment.GetSpec().GetRecipeName())
	if sourceErr == nil && !needsHistory { // It was sent for another target.
		assignment.Source.History = nil
	}
	return cmp.Or(sourceErr, specErr)
}

func (s *Session) readSecrets(assignment *kilnv1.Assignment) ([]*kilnv1.Variable, error) {
	names := assignment.GetSpec().GetSecrets()
	for _, group := range assignment.GetRun().GetRun().GetGroups() {
		spec, err := s.farm.store.Spec(assignment.GetAttempt().GetBuildId(), group.GetTarget())
		if err != nil {
			return nil, err
		}
		names = slices.Concat(names, spec.GetSecrets())
	}
	return s.farm.secrets.Values(assignment.GetOwner(), slices.Compact(slices.Sorted(slices.Values(names))))
}

func (s *Session) giveUpUnread(ref *kilnv1.AttemptRef, cause error) error {
	s.farm.log.Error("cannot read a job", zap.Uint64("build", ref.GetBuildId()), zap.Error(cause))
	return s.farm.change(func(b *batch) error {
		if j := b.runningJob(s.name, ref); j != nil {
			b.abandon("the coordinator cannot read the job: "+cause.Error(), j)
		}
		return nil
	})
}

// Close takes the node offline. Its jobs stay with it until its lease runs out.
func (s *Session) Close() {
	f, awaited := s.farm, false
	f.locked(func() {
		if s.ended == nil {
			f.log.Info("node offline", zap.String("node", s.name))
			f.endSession(s.node, context.Canceled)
			awaited = f.awaited(s.name)
		}
	})
	if awaited {
		f.dispatch()
	}
}
