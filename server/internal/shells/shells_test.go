package shells

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var owner = auth.Caller{Token: &kilnv1.Token{User: "owner", Role: kilnv1.Role_ROLE_DEVELOPER}}

// withFailedJob returns the shells of a farm in which the job "default" of build 1 has failed on the node "a".
func withFailedJob(t *testing.T) (*Shells, *farm.Session) {
	t.Helper()
	db, err := store.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	limits := &kilnv1.Limits{QueuedBuildsPerUser: 1}
	contents := content.New(blob.ReadStore(t.TempDir()), t.TempDir(), limits, 0, zap.NewNop())
	f, err := farm.New(farm.Config{Store: db, Content: contents, HistoryNeeds: &githistory.Needs{}, Limits: limits, Lease: time.Minute, Log: zap.NewNop()})
	must(t, err)
	node := &kilnv1.Token{Node: "a"}
	session, err := f.Connect(t.Context(), node, &kilnv1.Hello{Protocol: 1, Instance: "1", Machine: &kilnv1.Machine{Slots: 1}})
	must(t, err)
	_, err = f.Enqueue(store.NewBuild{
		Header: &kilnv1.Build{Owner: "owner", State: kilnv1.State_STATE_QUEUED}, Source: &kilnv1.Source{}, Specs: map[string]*kilnv1.JobSpec{"default": {System: "make"}},
		Jobs: []*kilnv1.Job{{Name: "default", Target: "default", State: kilnv1.State_STATE_QUEUED}},
	}, owner.TrailEvent("SubmitBuild", ""), false)
	must(t, err)
	messages, err := session.Next(t.Context())
	must(t, err)
	attempt, err := f.Attempt(node, messages[len(messages)-1].GetAssignment().GetAttempt())
	must(t, err)
	_, err = attempt.Finish(&kilnv1.Result{State: kilnv1.State_STATE_FAILED})
	must(t, err)
	return &Shells{Farm: f, Store: db, Content: contents}, session
}

func TestOnlyItsNodeServesAShellAndOnlyOnce(t *testing.T) {
	all, session := withFailedJob(t)
	shell, err := all.Open(t.Context(), owner, &kilnv1.ShellTarget{BuildId: 1, Job: "default"})
	must(t, err)
	messages, err := session.Next(t.Context())
	must(t, err)
	for i, node := range []string{"b", "a", "a"} {
		if _, err := all.Accept(&kilnv1.Token{Node: node}, messages[0].GetOpenShell().GetId()); (err == nil) != (i == 1) {
			t.Errorf("answer %d, from %s: got %v", i, node, err)
		}
	}
	session.Close()
	if _, err := shell.Output.Take(); err == nil || !strings.Contains(err.Error(), "the agent on a has stopped") {
		t.Errorf("after the session: got %v", err)
	}
}

func TestAShellNeedsTheBuildOrAReservation(t *testing.T) {
	all, _ := withFailedJob(t)
	stranger := auth.Caller{Token: &kilnv1.Token{User: "stranger", Role: kilnv1.Role_ROLE_DEVELOPER}}
	for want, target := range map[string]*kilnv1.ShellTarget{"belongs to owner": {BuildId: 1, Job: "default"}, "you have not reserved a": {Node: "a"}} {
		if _, err := all.Open(t.Context(), stranger, target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
