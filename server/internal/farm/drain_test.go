package farm

import (
	"strings"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (b *bench) expectNode(name string, want kilnv1.NodeState) *kilnv1.Node {
	b.t.Helper()
	n, err := b.Node(name)
	if err != nil || n.GetState() != want {
		b.t.Fatalf("got %v, %v; want %v", n, err, want)
	}
	return n
}

// endBuild has a new build's attempts on the node "a" end alike, for as long as that is given them.
func (b *bench) endBuild(session *Session, state kilnv1.State, blameless bool) {
	for ref := b.start(session, ""); ref != nil; ref = b.last(session).GetAssignment().GetAttempt() {
		_, err := b.finish("a", ref, &kilnv1.Result{State: state, Reason: "input/output error", Blameless: blameless})
		must(b.t, err)
	}
}

func TestANodeOnWhichDifferentBuildsKeepErringIsTakenOut(t *testing.T) {
	b := newBench(t)
	session := b.connect("a", "1")
	for _, state := range []kilnv1.State{errored, errored, failed, errored, errored} {
		b.endBuild(session, state, false)
	}
	b.endBuild(session, errored, true)
	b.expectNode("a", kilnv1.NodeState_NODE_STATE_ONLINE)

	b.endBuild(session, errored, false)
	b.restart()
	session = b.connect("a", "2")
	const reason = "builds 4, 5, 7 erred on it in a row; the last: input/output error"
	waiting, err := b.Build(7)
	if n := b.expectNode("a", kilnv1.NodeState_NODE_STATE_DRAINED); err != nil || n.GetDrain().GetReason() != reason || !strings.Contains(waiting.GetJobs()[0].GetReason(), reason) {
		t.Errorf("got %v and %v, %v", n, waiting, err)
	}
	_, err = b.Resume("a")
	if err != nil || b.last(session).GetAssignment().GetAttempt().GetBuildId() != 7 {
		t.Errorf("a node that is resumed gets no job: %v", err)
	}
}

func TestBuildsThatErrEverywhereTakeNoNodeOut(t *testing.T) {
	b := newBench(t)
	sessions := map[string]*Session{"a": b.connect("a", "1"), "b": b.connect("b", "1")}
	for range 2 * maxStrikes {
		_, err := b.submit("", "")
		must(t, err)
		for range maxAttempts {
			for name, session := range sessions {
				if ref := b.last(session).GetAssignment().GetAttempt(); ref != nil {
					_, err := b.finish(name, ref, &kilnv1.Result{State: errored})
					must(t, err)
				}
			}
		}
	}
	b.expectNode("a", kilnv1.NodeState_NODE_STATE_ONLINE)
	b.expectNode("b", kilnv1.NodeState_NODE_STATE_ONLINE)
}

func TestAnUnfitNodeTakesNoWorkUntilItSaysSo(t *testing.T) {
	b := newBench(t)
	session := b.connect("a", "1")
	session.SetFitness(&kilnv1.Fitness{Obstacle: "its disk is full"})
	b.expectNode("a", kilnv1.NodeState_NODE_STATE_UNFIT)
	b.start(session, "")
	b.expect(queued, 0)
	session.SetFitness(&kilnv1.Fitness{})
	b.expect(running, 1)
}
