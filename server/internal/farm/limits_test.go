package farm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

func repeated(format string, count int) (text string) {
	for i := range count {
		text += fmt.Sprintf(format, i)
	}
	return text
}

// The test holds the farm's lock, so a plan that asked for it would never end.
func TestARecipePastALimitIsRefusedWithoutTheLock(t *testing.T) {
	b := newBench(t)
	b.Limits.RecipeBytes, b.Limits.JobsPerBuild = 32<<10, 256
	b.mu.Lock()
	defer b.mu.Unlock()
	for text, want := range map[string]string{
		"env: {" + repeated("A%d: b,", 1000) + "}\ntargets:\n" + repeated("  t%d: {}\n", 256): "settings together are past the limit",
		"labels: {" + repeated("a%d: b,", 1000) + "}":                                         "labels and SDKs are past the limit",
	} {
		_, err := b.planRequest(Order{Owner: "developer"}, &kilnv1.SubmitBuildRequest{Project: &kilnv1.Project{System: "make"},
			Recipe: &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Text: []byte(text)}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFullQueueIsRefusedBeforeTheUpload(t *testing.T) {
	b := newBench(t)
	b.connect("a", "1")
	for range b.Limits.GetQueuedBuildsPerUser() {
		_, err := b.submit("", "")
		must(t, err)
	}
	absent := blob.Sum([]byte("absent"))
	_, missing, err := b.Submit(auth.Caller{Token: developer}, &kilnv1.SubmitBuildRequest{Source: &kilnv1.Source{Tree: absent[:]}, Project: &kilnv1.Project{System: "make"}})
	if err == nil || len(missing) > 0 {
		t.Errorf("got %v, and was asked for %v", err, missing)
	}
}

func TestAWorkspaceKeyIsThatOfStoredJobs(t *testing.T) {
	job := recipe.Job{Name: "a", Target: "t", Requirements: &kilnv1.Requirements{Sdks: []*kilnv1.SdkRequirement{{Name: "cuda", Version: "12"}}},
		Spec: &kilnv1.JobSpec{RecipeName: "r", System: "make", MakeArgs: []string{"V=1"}, Env: []*kilnv1.Variable{{Name: "A", Value: "b"}}, Modules: []string{"gcc"}}}
	const hashed = `[["me" "r" "a" "make" "" "" "" "false"] [] ["V=1"] [] ["A" "b"] ["cuda" "12"] ["modules" "gcc"]]`
	if got, want := (workspaceKeys{}).own("me", job), blob.Sum([]byte(hashed)).String()[:24]; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPullRequestGetsOnlyAWholeSandbox(t *testing.T) {
	b := newBench(t)
	submit := func() (*kilnv1.Build, error) {
		build, _, err := b.SubmitOrder(auth.Caller{Token: developer}, Order{Owner: kilnv1.PullOwner("ucx", 7)},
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
