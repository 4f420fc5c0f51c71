package farm

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/intake"
)

func TestAFullQueueIsRefusedBeforeTheUpload(t *testing.T) {
	b := newBench(t)
	b.connect("a", "1")
	for range b.Limits.GetQueuedBuildsPerUser() {
		_, err := b.submit("", "")
		must(t, err)
	}
	absent := blob.Sum([]byte("absent"))
	_, missing, err := b.intake.Submit(context.Background(), auth.Caller{Token: developer}, &kilnv1.SubmitBuildRequest{Source: &kilnv1.Source{Tree: absent[:]}, Project: &kilnv1.Project{System: "make"}})
	if err == nil || len(missing) > 0 {
		t.Errorf("got %v, and was asked for %v", err, missing)
	}
}

func TestAPullRequestGetsOnlyAWholeSandbox(t *testing.T) {
	b := newBench(t)
	submit := func() (*kilnv1.Build, error) {
		build, _, err := b.intake.SubmitOrder(context.Background(), auth.Caller{Token: developer}, intake.Order{Owner: kilnv1.PullOwner("ucx", 7)},
			&kilnv1.SubmitBuildRequest{Source: &kilnv1.Source{Tree: b.tree[:]}, Project: &kilnv1.Project{System: "make"}})
		return build, err
	}
	for name, machine := range map[string]*kilnv1.Machine{"bare": {Slots: 1, Unsandboxed: "so"}, "open": {Slots: 1, OpenNetwork: "so"}} {
		_, err := b.Connect(t.Context(), nodeToken(name), &kilnv1.Hello{Protocol: 1, Instance: "1", Machine: machine})
		must(t, err)
	}
	if _, err := submit(); err == nil || !strings.Contains(err.Error(), "bare has no sandbox; open cannot keep a job from the network") {
		t.Fatalf("got %v", err)
	}
	whole := b.connect("whole", "1")
	_, err := submit()
	if must(t, err); b.last(whole).GetAssignment() == nil {
		t.Error("the node with a whole sandbox did not get the job")
	}
}

func TestAnAgentThatCrashedIsReplacedThoughItsConnectionLingers(t *testing.T) {
	b := newBench(t)
	old := b.connect("a", "1")
	b.locked(func() { b.nodes["a"].leaseFrom = time.Now().Add(-b.Lease / 2) })
	_, err := b.Connect(t.Context(), nodeToken("a"), &kilnv1.Hello{Protocol: 1, Instance: "2", Machine: &kilnv1.Machine{Slots: 1}})
	must(t, err)
	if _, err := old.Next(t.Context()); err == nil {
		t.Error("the old session goes on")
	}
}
