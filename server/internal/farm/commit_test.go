package farm

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// together has calls decided in their order, and stored in one commit.
func (b *bench) together(calls ...func() error) []error {
	b.turn <- struct{}{}
	errs := make([]error, len(calls))
	var group sync.WaitGroup
	for i, call := range calls {
		group.Go(func() { errs[i] = call() })
		synctest.Wait()
	}
	<-b.turn
	group.Wait()
	return errs
}

func (b *bench) finishing(ref *kilnv1.AttemptRef, state kilnv1.State) func() error {
	return func() error { _, err := b.finish("a", ref, &kilnv1.Result{State: state}); return err }
}

func (b *bench) submitting(key string) func() error {
	return func() error { _, err := b.submit(key, ""); return err }
}

func (b *bench) cancelling() error { _, err := b.Cancel(developer, 1); return err }

// spoiling fails its commit, as a full disk would: the store takes no empty key.
func (b *bench) spoiling() error {
	return b.change(func(b *batch) error { b.nodes[""] = &kilnv1.Node{}; return nil })
}

func TestTwoResultsInOneCommitMakeOne(t *testing.T) {
	inBubble(t, func(b *bench) {
		ref := b.start(b.connect("a", "1"), "")
		if errs := b.together(b.finishing(ref, failed), b.finishing(ref, passed), b.cancelling); errs[0] != nil || !errors.Is(errs[1], errStale) {
			b.t.Errorf("got %v", errs)
		}
		b.restart()
		b.expect(failed, 1)
	})
}

func TestAnErrorAndACancelInOneCommitEndTheJob(t *testing.T) {
	for _, cancelFirst := range []bool{false, true} {
		inBubble(t, func(b *bench) {
			calls := []func() error{b.finishing(b.start(b.connect("a", "1"), ""), errored), b.cancelling}
			if cancelFirst {
				calls[0], calls[1] = calls[1], calls[0]
			}
			must(b.t, errors.Join(b.together(calls...)...))
			b.expect(cancelled, 1)
		})
	}
}

func TestSubmitsInOneCommitSeeEachOther(t *testing.T) {
	inBubble(t, func(b *bench) {
		b.connect("a", "1")
		errs := b.together(b.submitting("first"), b.submitting("first"), b.submitting("second"), b.submitting("past the limit"))
		if errors.Join(errs[:3]...) != nil || errs[3] == nil {
			b.t.Errorf("got %v", errs)
		}
		if b.restart(); b.ActiveBuilds() != 2 {
			b.t.Errorf("got %d builds", b.ActiveBuilds())
		}
	})
}

func TestAFailedCommitChangesNothing(t *testing.T) {
	inBubble(t, func(b *bench) {
		session := b.connect("a", "1")
		ref := b.start(session, "targets: {one: {}, two: {}}")
		for _, err := range b.together(b.finishing(ref, passed), b.finishing(ref, passed), b.submitting("key"), b.spoiling) {
			if err == nil || errors.Is(err, errStale) {
				b.t.Errorf("got %v", err)
			}
		}
		b.together(b.cancelling, b.spoiling)
		b.dispatch()
		if _, err := b.Build(2); err == nil || b.last(session) != nil {
			b.t.Error("what was not stored is shown, or sent")
		}
		must(b.t, b.submitting("key")())
		for _, build := range []uint64{1, 2} {
			b.mustFinish(ref, passed)
			if ref = b.last(session).GetAssignment().GetAttempt(); ref.GetBuildId() != build || ref.GetAttempt() != 1 {
				b.t.Fatalf("got %v, want build %d", ref, build)
			}
		}
		b.expect(passed, 1)
	})
}

func TestAPanicLeavesTheFarmAtWork(t *testing.T) {
	b := newBench(t)
	session := b.connect("a", "1")
	func() {
		defer func() { _ = recover() }()
		_ = b.change(func(*batch) error { panic("a fault") })
	}()
	b.mustFinish(b.start(session, ""), passed)
}

func TestAFailedCommitKeepsPinsStrikesAndNodes(t *testing.T) {
	inBubble(t, func(b *bench) {
		session := b.connect("a", "1")
		b.connect("b", "1").Close()
		_, err := b.Drain(developer, "b", "")
		must(b.t, err)
		ref := b.start(session, "")
		pinning := func() error { _, err := b.Pin(developer, &kilnv1.PinBuildRequest{Id: 1, Pinned: true}); return err }
		removing := func() error { return b.RemoveNode("b") }
		expect := func(pinnedBy string, strikes int) {
			b.t.Helper()
			build, buildErr := b.Build(1)
			node, nodeErr := b.Node("a")
			must(b.t, errors.Join(buildErr, nodeErr))
			if build.GetPinnedBy() != pinnedBy || len(node.GetStrikes()) != strikes || len(b.Nodes()) != 2 {
				b.t.Errorf("got %v and %v; want it pinned by %q, and %d strikes", build, b.Nodes(), pinnedBy, strikes)
			}
		}
		b.together(b.finishing(ref, errored), pinning, removing, b.spoiling)
		expect("", 0)
		b.connect("b", "1")
		must(b.t, errors.Join(b.together(b.finishing(ref, errored), pinning)...))
		expect("developer", 1)
		b.restart()
		expect("developer", 1)
	})
}

func TestANodeThatConnectsIsNotRemovedInTheSameCommit(t *testing.T) {
	inBubble(t, func(b *bench) {
		b.connect("a", "1").Close()
		errs := b.together(func() error { b.connect("a", "1"); return nil }, func() error { return b.RemoveNode("a") })
		if errs[1] == nil || b.Session("a") == nil {
			b.t.Errorf("got %v, and the nodes %v", errs, b.Nodes())
		}
	})
}
