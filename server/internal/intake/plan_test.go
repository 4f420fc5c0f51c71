package intake

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/githistory"
)

func repeated(format string, count int) (text string) {
	for i := range count {
		text += fmt.Sprintf(format, i)
	}
	return text
}

// This Intake has no Queue, so a plan that asked the farm would panic.
func TestARecipePastALimitIsRefusedWithoutAskingTheFarm(t *testing.T) {
	in := &Intake{Limits: &kilnv1.Limits{RecipeBytes: 32 << 10, JobsPerBuild: 256}, HistoryNeeds: &githistory.Needs{}}
	for text, want := range map[string]string{
		"env: {" + repeated("A%d: b,", 1000) + "}\ntargets:\n" + repeated("  t%d: {}\n", 256): "settings together are past the limit",
		"labels: {" + repeated("a%d: b,", 1000) + "}":                                         "labels and SDKs are past the limit",
	} {
		_, err := in.planRequest(context.Background(), Order{Owner: "developer"}, &kilnv1.SubmitBuildRequest{Project: &kilnv1.Project{System: "make"},
			Recipe: &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Text: []byte(text)}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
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
