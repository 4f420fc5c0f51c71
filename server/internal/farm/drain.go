package farm

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// maxStrikes is how many different builds may end in error on a node, with no verdict between them, before the node is drained.
const maxStrikes = 3

// Drain lets a node's running jobs end, and starts no more there.
func (f *Farm) Drain(caller *kilnv1.Token, name, reason string) (*kilnv1.Node, error) {
	if err := checkReason(reason); err != nil {
		return nil, err
	}
	return f.setDrain(name, &kilnv1.Drain{Reason: cmp.Or(reason, "drained by "+caller.GetUser()), By: caller.GetUser(), Since: timestamppb.Now()})
}

func checkReason(reason string) error {
	const longest = 500
	if len(reason) > longest {
		return refusal.New(refusal.Invalid, "a reason has at most %d bytes", longest)
	}
	return nil
}

// Resume gives a node jobs again.
func (f *Farm) Resume(name string) (*kilnv1.Node, error) { return f.setDrain(name, nil) }

func (f *Farm) setDrain(name string, drain *kilnv1.Drain) (*kilnv1.Node, error) {
	err := f.change(func(b *batch) error {
		n, err := f.node(name)
		if err == nil {
			b.setDrain(n, drain)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f.Node(name)
}

func (b *batch) setDrain(n *node, drain *kilnv1.Drain) {
	record := proto.CloneOf(b.nodeRecord(n.record.GetName()))
	record.Drain, record.Strikes = drain, nil
	b.nodes[record.GetName()] = record
	b.farm.updateScheduler(n, record)
}

// updateScheduler tells the scheduler whether the node accepts jobs. The record may be uncommitted.
func (f *Farm) updateScheduler(n *node, record *kilnv1.Node) {
	f.scheduler.SetOnline(record.GetName(), n.session != nil && n.session.reconciled && n.session.obstacle == "" && record.GetDrain() == nil)
}

// addStrike counts an error against a node of a job, and drains the node at maxStrikes. An error that the job also had on
// another node does not count.
func (b *batch) addStrike(n *node, j *job, reason string) {
	record, id := b.record(j), j.build.header.GetId()
	name := n.record.GetName()
	strikes := b.nodeRecord(name).GetStrikes()
	if ranElsewhere(record, name) || record.GetCancelledBy() != "" || slices.Contains(strikes, id) || b.nodeRecord(name).GetDrain() != nil {
		return
	}
	strikes = append(slices.Clone(strikes), id)
	if len(strikes) < maxStrikes {
		b.setStrikes(name, strikes)
		return
	}
	var builds []string
	for _, strike := range strikes {
		builds = append(builds, fmt.Sprint(strike))
	}
	reason = fmt.Sprintf("builds %s erred on it in a row; the last: %.300s", prose.FirstFew(builds, maxStrikes, ", "), reason)
	b.setDrain(n, &kilnv1.Drain{Reason: reason, Since: timestamppb.Now()})
	b.changes.Events = append(b.changes.Events, &kilnv1.AuditEvent{Time: timestamppb.Now(), Action: "DrainNode", Object: "node " + name})
	b.afterCommit(func() {
		b.farm.log.Error("node taken out; mend it, and run 'kiln node resume'", zap.String("node", name), zap.String("reason", reason))
	})
}

// ranElsewhere reports whether a job has had an attempt on another node than this.
func ranElsewhere(record *kilnv1.Job, node string) bool {
	return slices.ContainsFunc(spentAttempts(record), func(a *kilnv1.Attempt) bool { _, i := a.On(node); return i < 0 })
}

// withdrawStrike takes back the strike against a job's first node, if the job has ended in error on other nodes too.
func (b *batch) withdrawStrike(j *job) {
	record := b.record(j)
	if record.GetState() != errored {
		return
	}
	if first := spentAttempts(record)[0].GetNode(); ranElsewhere(record, first) {
		strikes := slices.Clone(b.nodeRecord(first).GetStrikes())
		b.setStrikes(first, slices.DeleteFunc(strikes, func(id uint64) bool { return id == j.build.header.GetId() }))
	}
}

// setStrikes writes a node's record only if its strikes change.
func (b *batch) setStrikes(name string, strikes []uint64) {
	if record := b.nodeRecord(name); !slices.Equal(record.GetStrikes(), strikes) {
		b.nodes[name] = proto.CloneOf(record)
		b.nodes[name].Strikes = strikes
	}
}

// loseAgent ends the attempts of an agent that has died or gone silent. Together they count as one strike.
func (b *batch) loseAgent(n *node, reason string, jobs []*job) {
	if n.allocation() != nil {
		b.requeueJobs(n, reason, jobs)
		return
	}
	if len(jobs) > 0 {
		b.addStrike(n, jobs[0], reason)
	}
	b.abandon(reason, jobs...)
}

// SetFitness records what an agent reports: whether it can work, which workspaces it has evicted, and what its machine has.
func (s *Session) SetFitness(fitness *kilnv1.Fitness) {
	f, changed := s.farm, false
	f.locked(func() {
		if s.ended != nil {
			return
		}
		f.scheduler.RemoveWorkspaces(s.name, fitness.GetEvicted())
		changed = s.obstacle != fitness.GetObstacle() || fitness.GetMachine() != nil
	})
	if !changed {
		return
	}
	err := f.change(func(b *batch) error {
		s.obstacle = fitness.GetObstacle()
		if s.ended == nil {
			b.setMachine(s.name, fitness.GetMachine())
			f.updateScheduler(s.node, b.nodeRecord(s.name))
		}
		b.afterCommit(f.nodesChanged.Notify)
		return nil
	})
	if err != nil && fitness.GetMachine() != nil {
		s.Close() // Its next hello says it again.
	}
}

// setMachine records a new description of the agent's machine, if the agent sent one.
func (b *batch) setMachine(name string, machine *kilnv1.Machine) {
	if machine.GetSlots() < 1 {
		return
	}
	record := proto.CloneOf(b.nodeRecord(name))
	machine.Allocation = record.GetMachine().GetAllocation()
	record.Machine, b.nodes[name] = machine, record
	b.farm.scheduler.SetNode(name, machine)
}
