package farm

import (
	"context"
	"testing"
	"testing/synctest"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

var autogenKeyOfTest = []byte("key")

// inBubble lets a test tell a call that waits from one that is slow. The store's pooled decoders must be made outside.
func inBubble(t *testing.T, test func(*bench)) {
	t.Helper()
	b := newBench(t)
	synctest.Test(t, func(t *testing.T) {
		b.t = t
		b.restart()
		test(b)
	})
}

// startMatrix runs one job of a new build on each of some new nodes, of which those named dpu are DPUs.
func (b *bench) startMatrix(owner string, clean bool, nodes ...string) (attempts []*Attempt) {
	var sessions []*Session
	recipe := "system: autotools\ntargets:\n"
	for _, name := range nodes {
		labels := map[string]string{name: "1"}
		if name == "dpu" {
			labels = map[string]string{"bluefield": "1"}
		}
		session, err := b.Connect(b.t.Context(), nodeToken(name), &kilnv1.Hello{Protocol: 1, Instance: "1", Machine: &kilnv1.Machine{Slots: 1, Labels: labels}})
		must(b.t, err)
		sessions = append(sessions, session)
		for label := range labels {
			recipe += "  " + name + ": {labels: {" + label + ": 1}}\n"
		}
	}
	_, _, err := b.intake.Submit(context.Background(), auth.Caller{Token: &kilnv1.Token{User: owner}}, &kilnv1.SubmitBuildRequest{
		Source: &kilnv1.Source{Tree: b.tree[:]}, Project: &kilnv1.Project{Name: "ring"}, Overrides: &kilnv1.Overrides{Clean: clean},
		Recipe: &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Text: []byte(recipe)}},
	})
	must(b.t, err)
	for _, session := range sessions {
		attempt, err := b.Attempt(nodeToken(session.name), b.last(session).GetAssignment().GetAttempt())
		must(b.t, err)
		attempts = append(attempts, attempt)
	}
	return attempts
}

// claim starts a call, and returns a function that says with how many offers it has returned, or -1 while it waits.
func (b *bench) claim(attempt *Attempt) func() int {
	answer, offered := make(chan int, 1), -1
	go func() {
		if offers, err := attempt.ClaimAutogen(b.t.Context(), autogenKeyOfTest); err == nil {
			answer <- len(offers)
		}
	}()
	synctest.Wait()
	return func() int {
		if synctest.Wait(); len(answer) > 0 {
			offered = <-answer
		}
		return offered
	}
}

func (b *bench) share(attempt *Attempt) {
	must(b.t, attempt.ShareAutogen(autogenKeyOfTest, &kilnv1.Checkpoint{Outputs: b.tree[:]}))
}

func (b *bench) expectOffers(want int, calls ...func() int) {
	b.t.Helper()
	for i, call := range calls {
		if got := call(); got != want {
			b.t.Fatalf("call %d: got %d offers, want %d (-1 is still waiting)", i, got, want)
		}
	}
}

func TestAutogenRunsOnceForAMatrix(t *testing.T) {
	inBubble(t, func(b *bench) {
		attempts := b.startMatrix("one", false, "a", "b", "c")
		b.expectOffers(0, b.claim(attempts[0]))
		second, third := b.claim(attempts[1]), b.claim(attempts[2])
		b.expectOffers(-1, second, third)
		b.share(attempts[0])
		b.expectOffers(1, second, third)
		must(b.t, attempts[1].SendAutogen(autogenKeyOfTest, b.tree[:], func([]byte) error { return nil }))
	})
}

func TestAllRunAutogenWhenItsClaimEndsWithNoResult(t *testing.T) {
	inBubble(t, func(b *bench) {
		attempts := b.startMatrix("one", false, "a", "b", "c")
		b.claim(attempts[0])
		second, third := b.claim(attempts[1]), b.claim(attempts[2])
		b.mustFinish(attempts[0].ref, failed)
		b.expectOffers(0, second, third)
	})
}

func TestADPULeavesAutogenToAHost(t *testing.T) {
	inBubble(t, func(b *bench) {
		attempts := b.startMatrix("one", false, "dpu", "a")
		dpu := b.claim(attempts[0])
		b.expectOffers(0, b.claim(attempts[1]))
		b.expectOffers(-1, dpu)
		b.share(attempts[1])
		b.expectOffers(1, dpu)
	})
}

func TestADPUDoesNotWaitForAHostThatNeedsNoAutogen(t *testing.T) {
	inBubble(t, func(b *bench) {
		attempts := b.startMatrix("one", false, "dpu", "a")
		dpu := b.claim(attempts[0])
		b.expectOffers(-1, dpu)
		must(b.t, attempts[1].Progress(&kilnv1.Result{Steps: []*kilnv1.Step{{Name: "autogen", State: kilnv1.StepState_STEP_STATE_REUSED}}}))
		b.expectOffers(0, dpu)
	})
}

func TestAutogenIsSharedNeitherWithOtherUsersNorWithACleanBuild(t *testing.T) {
	inBubble(t, func(b *bench) {
		b.share(b.startMatrix("one", false, "a")[0])
		stranger := b.startMatrix("two", false, "b")[0]
		b.expectOffers(0, b.claim(stranger), b.claim(b.startMatrix("one", true, "c")[0]))
		if len(b.autogens.shared) > 0 {
			b.t.Error("what a clean build has put in doubt is still on offer")
		}
		if stranger.SendAutogen(autogenKeyOfTest, b.tree[:], func([]byte) error { return nil }) == nil {
			b.t.Error("another user's job can fetch the outputs")
		}
	})
}
