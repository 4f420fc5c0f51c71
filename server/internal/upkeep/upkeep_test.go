package upkeep

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/store"
)

const day = 24 * time.Hour

// site is a data directory, with the test in the place of the farm.
type site struct {
	*Keeper
	t         *testing.T
	leaseTerm time.Duration
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openSite(t *testing.T, dir string) *site {
	t.Helper()
	records, err := store.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, records.Close()) })
	blobs, err := blob.OpenStore(dir+"/blobs", blob.Cache)
	must(t, err)
	held, err := images.Open(t.Context(), images.Config{Store: records})
	must(t, err)
	return &site{NewKeeper(dir, records, blobs, held), t, -time.Second}
}

func (s *site) BeginSweep() []blob.Digest {
	s.blobs.EndLeases(s.leaseTerm)
	return nil
}

// addTree stores a tree of two files: one that all trees share, and one of 10 KB.
func (s *site) addTree(name string) []byte {
	dir := s.t.TempDir()
	must(s.t, errors.Join(os.WriteFile(dir+"/shared", []byte("shared"), 0o600), os.WriteFile(dir+"/own", fmt.Appendf(nil, "%10000s", name), 0o600)))
	members, err := tree.List(dir)
	must(s.t, err)
	snapshot, err := tree.Scan(s.t.Context(), members, tree.DefaultLimit, nil)
	must(s.t, errors.Join(err, s.blobs.Put(snapshot, snapshot.Blobs())))
	return snapshot.Root[:]
}

// addBuild stores a build that has passed at some time from now, or one that is queued.
func (s *site) addBuild(state kilnv1.State, ended time.Duration) {
	last, err := s.store.LastBuildID()
	must(s.t, err)
	header := &kilnv1.Build{Id: last + 1, State: state, CreatedAt: timestamppb.Now(), FinishedAt: timestamppb.New(time.Now().Add(ended))}
	job := &kilnv1.Job{State: state}
	if state.Ended() {
		job.Attempts = []*kilnv1.Attempt{{Number: 1, Result: &kilnv1.Result{State: state, LogSize: 8 << 10, InstalledTree: s.addTree(fmt.Sprint("installed", last))}}}
		log := s.store.Log(&kilnv1.AttemptRef{BuildId: last + 1, Attempt: 1}, 0)
		must(s.t, log.Append(&kilnv1.LogChunk{Data: make([]byte, 8<<10)}))
		log.End()
	}
	must(s.t, s.store.Save(store.Changes{Builds: []store.NewBuild{{
		Header: header, Jobs: []*kilnv1.Job{job}, Specs: map[string]*kilnv1.JobSpec{"": {}}, Source: &kilnv1.Source{Tree: s.addTree(fmt.Sprint("source", last))},
	}}}))
}

// kept checks the store, and says what it has of each build, the newest first: Source, Outputs, Logs.
func (s *site) kept() string {
	s.t.Helper()
	report, err := s.Check(s.t.Context())
	if err != nil || report.GetProblemCount() > 0 {
		s.t.Fatalf("got %v, %v", report, err)
	}
	sizes, err := s.store.LogSizes()
	must(s.t, err)
	var words []string
	for build, err := range s.store.AllBuilds(store.Filter{}) {
		must(s.t, err)
		word, removed := fmt.Sprint(build.GetId()), build.GetRemoved()
		for i, has := range []bool{!removed.GetSource(), !removed.GetOutputs(), sizes[build.GetId()] > 0} {
			if has {
				word += "SOL"[i : i+1]
			}
		}
		words = append(words, word)
	}
	return fmt.Sprint(strings.Join(words, " "), ", ", report.GetBlobs(), " blobs")
}

var generous = Policy{Builds: 1000 * day, Logs: 1000 * day, Sources: 1000 * day, Artifacts: 1000 * day, BuildCount: 100, LogBytes: 1 << 30, BlobBytes: 1 << 30}

func TestRetention(t *testing.T) {
	for name, c := range map[string]struct {
		tighten func(*Policy)
		want    string
	}{
		"nothing":       {func(*Policy) {}, "5SOL 4SOL 3SOL 2SO 1SOL, 19 blobs"},
		"builds by age": {func(p *Policy) { p.Builds = 15 * day }, "5SOL 2SO 1SOL, 11 blobs"},
		"by count":      {func(p *Policy) { p.BuildCount = 4 }, "5SOL 4SOL 2SO 1SOL, 15 blobs"},
		"parts by age":  {func(p *Policy) { p.Sources, p.Artifacts, p.Logs = 5*day, 15*day, 25*day }, "5OL 4L 3 2SO 1SOL, 9 blobs"},
		"logs by size":  {func(p *Policy) { p.LogBytes = 12 << 10 }, "5SOL 4SO 3SO 2SO 1SOL, 19 blobs"},
		"blobs by size": {func(p *Policy) { p.BlobBytes = 40_000 }, "5SOL 4L 3L 2SO 1SOL, 11 blobs"},
		"all":           {func(p *Policy) { *p = Policy{} }, "2SO 1SOL, 7 blobs"},
	} {
		t.Run(name, func(t *testing.T) {
			s := openSite(t, t.TempDir())
			s.addBuild(kilnv1.State_STATE_PASSED, 0)
			must(t, s.store.Save(store.Changes{Pins: []store.Pin{{Build: 1, User: "owner"}}}))
			s.addBuild(kilnv1.State_STATE_QUEUED, 0)
			for _, ended := range []time.Duration{70 * day, 80 * day, 90 * day} {
				s.addBuild(kilnv1.State_STATE_PASSED, ended)
			}
			s.addTree("of a build that was never submitted")
			policy := generous
			c.tighten(&policy)
			_, err := s.Prune(t.Context(), policy, s, time.Now().Add(100*day))
			if got := s.kept(); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestADamagedDirectoryOfAPinnedBuildCostsNoOtherBlob(t *testing.T) {
	s := openSite(t, t.TempDir())
	s.addBuild(kilnv1.State_STATE_PASSED, 0)
	path := s.blobs.Path(blob.Digest(s.addTree("source0")))
	sound, err := os.ReadFile(path)
	must(t, errors.Join(err, s.store.Save(store.Changes{Pins: []store.Pin{{Build: 1, User: "owner"}}}), os.WriteFile(path, []byte("damaged"), 0o600)))
	if _, err := s.Prune(t.Context(), Policy{}, s, time.Now()); err == nil {
		t.Error("the damage is not reported")
	}
	must(t, os.WriteFile(path, sound, 0o600))
	if got := s.kept(); got != "1SOL, 5 blobs" {
		t.Errorf("got %s", got)
	}
}

func TestWhatAnUploadCountsOnStays(t *testing.T) {
	s := openSite(t, t.TempDir())
	pruneLeaves := func(want string) {
		t.Helper()
		_, err := s.Prune(t.Context(), Policy{}, s, time.Now())
		if got := s.kept(); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	root := blob.Digest(s.addTree("tree"))
	s.blobs.EndLeases(-time.Second)
	s.leaseTerm = time.Minute
	s.blobs.Missing([]blob.Digest{root})
	pruneLeaves(", 1 blobs")

	// With a term of nothing, only the upload that is under way keeps the lease.
	slow, sender := io.Pipe()
	received := make(chan error)
	go func() { received <- s.blobs.Receive(slow, 1) }()
	_, err := sender.Write([]byte{0x28})
	must(t, err)
	s.blobs.Missing([]blob.Digest{root})
	s.leaseTerm = 0
	pruneLeaves(", 1 blobs")
	must(t, sender.Close())
	if <-received == nil {
		t.Error("a stream that was cut short is taken")
	}
	s.leaseTerm = -time.Second
	pruneLeaves(", 0 blobs")
}

func TestABackupRestoresWholeOrNotAtAll(t *testing.T) {
	s := openSite(t, t.TempDir())
	s.addBuild(kilnv1.State_STATE_PASSED, 0)
	s.addBuild(kilnv1.State_STATE_QUEUED, 0)
	var backup bytes.Buffer
	must(t, s.Backup(t.Context(), &backup))
	whole := backup.Bytes()
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-1] ^= 1
	for name, damaged := range map[string][]byte{
		"empty": nil, "text": []byte("no backup"), "cut": whole[:len(whole)-5], "flipped": flipped, "leading out": archiveOf(t, store.DatabaseFile, "../out"),
	} {
		dir := t.TempDir()
		if err := Restore(t.Context(), bytes.NewReader(damaged), dir); err == nil || len(contentOf(dir)) > 0 {
			t.Errorf("%s: got %v, and %v", name, err, contentOf(dir))
		}
	}
	dir := t.TempDir()
	must(t, Restore(t.Context(), bytes.NewReader(whole), dir))
	if got := openSite(t, dir).kept(); got != s.kept() || Restore(t.Context(), bytes.NewReader(whole), dir) == nil {
		t.Errorf("got %s, or a second restore over it", got)
	}
}

func archiveOf(t *testing.T, names ...string) []byte {
	t.Helper()
	var data bytes.Buffer
	compressed, err := zstd.NewWriter(&data)
	must(t, err)
	entries := tar.NewWriter(compressed)
	for _, name := range names {
		must(t, entries.WriteHeader(&tar.Header{Name: name}))
	}
	must(t, errors.Join(entries.Close(), compressed.Close()))
	return data.Bytes()
}

func TestACheckFindsEachKindOfDamage(t *testing.T) {
	own := blob.Sum(fmt.Appendf(nil, "%10000s", "source0"))
	for want, damage := range map[string]func(*site) error{
		`build 1: "own" is lost or damaged`: func(s *site) error { return s.blobs.Remove(own) },
		"does not match its digest":         func(s *site) error { return os.WriteFile(s.blobs.Path(own), nil, 0o600) },
		"has 1 bytes, not 8192":             func(s *site) error { return os.Truncate(filepath.Join(s.dir, "logs/0/1-0-1.log"), 1) },
		"its state is not that of its jobs": func(s *site) error {
			return s.store.Save(store.Changes{Headers: []*kilnv1.Build{{Id: 1, State: kilnv1.State_STATE_RUNNING}}})
		},
		"attempt 1 is passed, and the job is failed": func(s *site) error {
			return s.store.Save(store.Changes{Jobs: []store.JobChange{{Build: 1, Job: &kilnv1.Job{State: kilnv1.State_STATE_FAILED,
				Attempts: []*kilnv1.Attempt{{Number: 1, Result: &kilnv1.Result{State: kilnv1.State_STATE_PASSED}}}}}}})
		},
	} {
		s := openSite(t, t.TempDir())
		s.addBuild(kilnv1.State_STATE_PASSED, 0)
		must(t, damage(s))
		if report, err := s.Check(t.Context()); err != nil || !strings.Contains(strings.Join(report.GetProblems(), "\n"), want) {
			t.Errorf("got %v, %v; want %s", report, err, want)
		}
	}
}
