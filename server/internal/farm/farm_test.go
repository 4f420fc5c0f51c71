package farm

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/results"
	"github.com/kiln/kiln/server/internal/store"
)

// bench is a farm on a real store. The test takes the place of its clients and agents.
type bench struct {
	*Farm
	Config
	intake *intake.Intake
	t      *testing.T
	tree   blob.Digest
}

var developer = &kilnv1.Token{User: "developer", Role: kilnv1.Role_ROLE_DEVELOPER}

func nodeToken(name string) *kilnv1.Token { return &kilnv1.Token{Node: name} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBench(t *testing.T) *bench {
	t.Helper()
	db, err := store.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	blobs, err := blob.OpenStore(t.TempDir(), blob.Cache)
	must(t, err)
	empty, err := tree.Scan(t.Context(), nil, tree.DefaultLimit, nil)
	var stream bytes.Buffer
	must(t, errors.Join(err, blob.Send(&stream, empty, empty.Blobs()), blobs.Receive(&stream, 1<<10)))
	limits := &kilnv1.Limits{RecipeBytes: 1 << 10, JobsPerBuild: 4, QueuedBuildsPerUser: 2}
	b := &bench{t: t, tree: empty.Root, Config: Config{Store: db, Content: content.New(blobs, t.TempDir(), limits, 0, zap.NewNop()),
		HistoryNeeds: &githistory.Needs{}, Limits: limits, Lease: time.Minute, Log: zap.NewNop()}}
	b.restart()
	return b
}

func (b *bench) restart() {
	var err error
	b.Farm, err = New(b.Config)
	must(b.t, err)
	b.intake = &intake.Intake{Queue: b.Farm, Store: b.Store, Content: b.Content, HistoryNeeds: b.HistoryNeeds, Limits: b.Limits,
		Results: &results.Reader{Builds: b.Farm}}
}

func (b *bench) connect(name, instance string, held ...*kilnv1.AttemptRef) *Session {
	var last *Session
	b.locked(func() {
		if n := b.nodes[name]; n != nil && n.session != nil && n.session.instance != instance {
			last = n.session
		}
	})
	if last != nil { // Its process has ended.
		last.Close()
	}
	machine := &kilnv1.Machine{Slots: 1}
	session, err := b.Connect(b.t.Context(), nodeToken(name), &kilnv1.Hello{Protocol: 1, Instance: instance, Machine: machine, Attempts: held})
	must(b.t, err)
	return session
}

func (b *bench) submit(key, recipe string) (*kilnv1.Build, error) {
	build, _, err := b.intake.Submit(context.Background(), auth.Caller{Token: developer}, &kilnv1.SubmitBuildRequest{
		IdempotencyKey: key, Source: &kilnv1.Source{Tree: b.tree[:]}, Project: &kilnv1.Project{System: "make"},
		Recipe: &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Text: []byte(recipe)}},
	})
	return build, err
}

// start submits a build, and returns the attempt that session is given.
func (b *bench) start(session *Session, recipe string) *kilnv1.AttemptRef {
	_, err := b.submit("", recipe)
	must(b.t, err)
	return b.last(session).GetAssignment().GetAttempt()
}

// last returns the last message that waits for an agent.
func (b *bench) last(session *Session) *kilnv1.SessionResponse {
	var waiting int
	if b.locked(func() { waiting = len(session.outbox) }); waiting == 0 {
		return nil
	}
	messages, err := session.Next(b.t.Context())
	must(b.t, err)
	return messages[len(messages)-1]
}

func (b *bench) finish(node string, ref *kilnv1.AttemptRef, result *kilnv1.Result) (*kilnv1.FinishResponse, error) {
	attempt, err := b.Attempt(nodeToken(node), ref)
	if err != nil {
		return nil, err
	}
	return attempt.Finish(result)
}

func (b *bench) mustFinish(ref *kilnv1.AttemptRef, state kilnv1.State) {
	b.t.Helper()
	_, err := b.finish("a", ref, &kilnv1.Result{State: state})
	must(b.t, err)
}

func (b *bench) expect(state kilnv1.State, attempts int) {
	b.t.Helper()
	build, err := b.Build(1)
	if err != nil || build.GetState() != state || len(build.GetJobs()[0].GetAttempts()) != attempts {
		b.t.Fatalf("got %v, %v; want %v after %d attempts", build, err, state, attempts)
	}
}

// passHearing lets time pass, during which one node's heartbeats arrive.
func (b *bench) passHearing(name string, span time.Duration) {
	for now, end := b.leases.lastHeard, b.leases.lastHeard.Add(span); now.Before(end); now = now.Add(b.Lease / 6) {
		b.leases.renew(b.nodes[name], now)
		b.Expire(now)
	}
}

func TestACoordinatorThatIsCutOffTakesNoJobBack(t *testing.T) {
	b := newBench(t)
	b.start(b.connect("a", "1"), "")
	b.connect("b", "1")
	healed := time.Now().Add(10 * b.Lease)
	b.Expire(healed)
	b.leases.renew(b.nodes["b"], healed)
	b.passHearing("b", b.Lease)
	b.expect(running, 1)
	b.passHearing("b", b.Lease)
	b.expect(running, 2)
}

func TestAFailureIsNotTriedAgain(t *testing.T) {
	b := newBench(t)
	b.mustFinish(b.start(b.connect("a", "1"), ""), failed)
	b.expect(failed, 1)
}

func TestAnErrorIsTriedThreeTimesAndNeverShowsAsAFailure(t *testing.T) {
	b := newBench(t)
	session := b.connect("a", "1")
	for ref := b.start(session, ""); ref != nil; ref = b.last(session).GetAssignment().GetAttempt() {
		b.mustFinish(ref, errored)
	}
	b.expect(errored, 3)
}

func TestOneFailedJobFailsTheBuild(t *testing.T) {
	b := newBench(t)
	session := b.connect("a", "1")
	b.mustFinish(b.start(session, "targets: {one: {}, two: {}}"), failed)
	b.expect(running, 1)
	b.mustFinish(b.last(session).GetAssignment().GetAttempt(), passed)
	b.expect(failed, 1)
}

func TestOnlyTheCurrentAttemptMayReport(t *testing.T) {
	b := newBench(t)
	old := b.start(b.connect("a", "1"), "")
	if _, err := b.Attempt(nodeToken("b"), old); !errors.Is(err, errStale) {
		t.Errorf("another node: got %v", err)
	}
	handle, err := b.Attempt(nodeToken("a"), old)
	must(t, err)
	b.connect("b", "1")
	b.passHearing("b", b.Lease/2)
	b.expect(running, 1)
	b.passHearing("b", 2*b.Lease)
	_, err = handle.Finish(&kilnv1.Result{State: passed})
	for _, err := range []error{err, handle.Progress(&kilnv1.Result{}), handle.AppendLog(&kilnv1.LogChunk{Data: []byte("late")})} {
		if !errors.Is(err, errStale) {
			t.Errorf("a late report: got %v", err)
		}
	}
	if b.last(b.connect("a", "1", old)).GetStop() == nil {
		t.Error("the old attempt is not stopped")
	}
	b.expect(running, 2)
}

func TestAnAttemptFromBeforeARestoreIsNotTakenForANewOne(t *testing.T) {
	lost := newBench(t)
	held := lost.start(lost.connect("a", "1"), "")
	b := newBench(t)
	must(t, b.Store.Log(held, 0).Append(&kilnv1.LogChunk{Data: []byte("of the lost build")}))
	attempt, err := b.Attempt(nodeToken("a"), b.start(b.connect("a", "1"), ""))
	must(t, err)
	if _, err := b.finish("a", held, &kilnv1.Result{State: passed}); !errors.Is(err, errStale) || attempt.LogSize() > 0 {
		t.Errorf("got %v, and a log of %d bytes", err, attempt.LogSize())
	}
}

func TestReconciliationAfterARestart(t *testing.T) {
	b := newBench(t)
	ref := b.start(b.connect("a", "1"), "")
	b.restart()
	if b.last(b.connect("a", "1")).GetAssignment().GetAttempt().GetAttempt() != 1 {
		t.Error("an assignment that never arrived is not sent again")
	}
	if b.last(b.connect("a", "1", ref)).GetWelcome() == nil {
		t.Error("an attempt that is held is not left alone")
	}
	ref = b.last(b.connect("a", "2")).GetAssignment().GetAttempt()
	b.expect(running, 2)

	_, err := b.Cancel(developer, 1)
	must(t, err)
	b.restart()
	if b.last(b.connect("a", "2", ref)).GetStop() == nil {
		t.Error("a cancel was lost")
	}
	b.mustFinish(ref, errored)
	b.expect(cancelled, 2)
}

func TestAResultWaitsForItsLogAndItsFiles(t *testing.T) {
	b := newBench(t)
	absent := blob.Sum([]byte("absent"))
	reply, err := b.finish("a", b.start(b.connect("a", "1"), ""), &kilnv1.Result{State: passed, LogSize: 1, InstalledTree: absent[:]})
	if err != nil || !reply.GetLogIncomplete() || len(reply.GetMissing()) != 1 {
		t.Errorf("got %v, %v", reply, err)
	}
	b.expect(running, 1)
}

func TestARepeatedSubmitMakesOneBuildAndTheQueueHasALimit(t *testing.T) {
	b := newBench(t)
	b.connect("a", "1")
	for i, key := range []string{"first", "second", "first"} {
		if build, err := b.submit(key, ""); err != nil || build.GetId() != uint64(i%2+1) {
			t.Fatalf("%s: got %v, %v", key, build, err)
		}
		b.restart()
	}
	if _, err := b.submit("third", ""); err == nil || !strings.Contains(err.Error(), "limit of 2 queued builds") {
		t.Errorf("got %v", err)
	}
}
