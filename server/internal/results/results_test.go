package results

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// endedBuilds answers as the farm does for builds that have ended.
type endedBuilds struct{ *store.Store }

func (b endedBuilds) AttemptLog(_ string, ref *kilnv1.AttemptRef) *store.Log { return b.EndedLog(ref) }

func (endedBuilds) TestsSoFar(uint64, int) []*kilnv1.TestResult { return nil }

// open stores Ada's build 1. Its job "queued" never ran, and "ran" had two attempts. Each of its trees has one file, which holds its own name.
func open(t *testing.T, removed *kilnv1.Removed) *Reader {
	t.Helper()
	dir := t.TempDir()
	records, blobs := must(store.Open(dir)), must(blob.OpenStore(dir+"/blobs", blob.Cache))
	t.Cleanup(func() { must(0, records.Close()) })
	add := func(name string) []byte {
		dir := t.TempDir()
		must(0, os.WriteFile(dir+"/"+name, []byte(name), 0o600))
		snapshot := must(tree.Scan(t.Context(), must(tree.List(dir)), tree.DefaultLimit, nil))
		must(0, blobs.Put(snapshot, snapshot.Blobs()))
		return snapshot.Root[:]
	}
	ran := &kilnv1.Job{Name: "ran", Uses: []*kilnv1.Use{{InstalledTree: add("used")}}, Attempts: []*kilnv1.Attempt{
		{Number: 1, Result: &kilnv1.Result{InstalledTree: add("earlier")}},
		{Number: 2, Result: &kilnv1.Result{InstalledTree: add("installed"), ArtifactTree: add("artifact")}},
	}}
	spec := &kilnv1.JobSpec{Env: []*kilnv1.Variable{{Name: "TOKEN", Value: "secret"}}, Setup: []string{"echo secret"},
		Steps: []*kilnv1.StepSpec{{Name: "fetch", Command: "fetch secret"}}}
	must(0, records.Save(store.Changes{Builds: []store.NewBuild{{Header: &kilnv1.Build{Id: 1, Owner: "ada", Removed: removed},
		Jobs: []*kilnv1.Job{{Name: "queued"}, ran}, Specs: map[string]*kilnv1.JobSpec{"": spec}, Source: &kilnv1.Source{Tree: add("source")}}}}))
	for i, text := range []string{"first try", "second try"} {
		log := records.Log(&kilnv1.AttemptRef{BuildId: 1, Job: 1, Attempt: uint32(i + 1)}, 0)
		must(0, log.Append(&kilnv1.LogChunk{Data: []byte(text)}))
		log.End()
	}
	return &Reader{endedBuilds{records}, records, content.New(blobs, dir, &kilnv1.Limits{TreeFiles: 10, TreeBytes: 100, TreeDepth: 1}, 0, zap.NewNop())}
}

func readLog(t *testing.T, r *Reader, job string, attempt uint32, offset int64) (text string, err error) {
	t.Helper()
	err = r.ReadLog(t.Context(), &kilnv1.ReadLogRequest{Id: 1, Job: job, Attempt: attempt, Offset: offset},
		func(_ int64, data []byte) error { text += string(data); return nil })
	return text, err
}

func TestALogIsReadByAttemptAndOffset(t *testing.T) {
	r := open(t, &kilnv1.Removed{Outputs: true})
	if first, second := must(readLog(t, r, "ran", 1, -5)), must(readLog(t, r, "ran", 2, 3)); first != "first try" || second != "ond try" {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestOutputsAreThoseOfTheLastAttemptAndWhatItUses(t *testing.T) {
	var stream bytes.Buffer
	must(0, open(t, &kilnv1.Removed{Logs: true}).SendOutputs(1, "ran", func(chunk []byte) error { stream.Write(chunk); return nil }))
	client := must(blob.OpenStore(t.TempDir(), blob.Cache))
	must(0, client.Receive(&stream, 1<<20))
	for name, want := range map[string]bool{"installed": true, "artifact": true, "used": true, "earlier": false, "source": false} {
		if _, got := client.Size(blob.Sum([]byte(name))); got != want {
			t.Errorf("the file %q was sent: %v", name, got)
		}
	}
}

func TestWhatIsNotThereIsExplained(t *testing.T) {
	kept, pruned := open(t, nil), open(t, &kilnv1.Removed{Logs: true, Outputs: true})
	logError := func(r *Reader, job string, attempt uint32) error {
		_, err := readLog(t, r, job, attempt, 0)
		return err
	}
	fileError := func(r *Reader, job, path string) error {
		return r.SendInstalled(&kilnv1.DownloadInstalledRequest{Id: 1, Job: job, Paths: [][]byte{[]byte(path)}}, func([]byte) error { return nil })
	}
	must(0, fileError(kept, "ran", "installed"))
	for want, err := range map[string]error{
		`no job "other"; 'kiln show 1'`:         logError(kept, "other", 1),
		"no attempt 0; it has had 2":            logError(kept, "ran", 0),
		"no attempt 3; it has had 2":            logError(kept, "ran", 3),
		"logs of build 1 are no longer kept":    logError(pruned, "ran", 1),
		"outputs of build 1 are no longer kept": fileError(pruned, "ran", "installed"),
		"queued installed nothing":              fileError(kept, "queued", "installed"),
		`installed no file "artifact"`:          fileError(kept, "ran", "artifact"),
	} {
		if r, ok := errors.AsType[*refusal.Error](err); !ok || r.Kind != refusal.NotFound || !strings.Contains(r.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyTheOwnerAndAdminsSeeASpecsSecrets(t *testing.T) {
	r := open(t, nil)
	for caller, want := range map[*kilnv1.Token]int{{User: "bob"}: 0, {User: "ada"}: 3, {User: "eve", Role: kilnv1.Role_ROLE_ADMIN}: 3} {
		reply := must(r.JobRecord(caller, &kilnv1.GetJobRecordRequest{Id: 1, Job: "ran"}))
		if text := prototext.Format(reply); strings.Count(text, "secret") != want || reply.GetWithheld() != (want == 0) || !strings.Contains(text, "TOKEN") {
			t.Errorf("%s got %s", caller.GetUser(), text)
		}
	}
}
