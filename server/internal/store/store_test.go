package store

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/logfile"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Store {
	t.Helper()
	s, err := Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestANewerFormatIsRefused(t *testing.T) {
	s := open(t)
	must(t, s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, number(FormatVersion+1)) }))
	must(t, s.Close())
	if _, err := Open(s.dir); err == nil || !strings.Contains(err.Error(), "upgrade kiln") {
		t.Errorf("got %v", err)
	}
}

func TestADatabaseThatIsLostOrDamagedIsNotReplaced(t *testing.T) {
	s := open(t)
	path := s.Path()
	must(t, errors.Join(s.Close(), os.Mkdir(s.dir+"/logs", 0o700)))
	data, err := os.ReadFile(path)
	must(t, err)
	const metaPages = 2 * 4096
	clear(data[metaPages:])
	must(t, os.WriteFile(path, data, 0o600))
	if _, err := Open(s.dir); err == nil || !strings.Contains(err.Error(), "restore a backup") {
		t.Errorf("damaged: got %v", err)
	}
	must(t, os.Remove(path))
	if _, err := Open(s.dir); err == nil || !strings.Contains(err.Error(), "but no kiln.db") {
		t.Errorf("lost: got %v", err)
	}
}

func TestPagesHaveEachWantedBuildOnce(t *testing.T) {
	s := open(t)
	for range 7 {
		last, err := s.LastBuildID()
		must(t, err)
		build := NewBuild{Header: &kilnv1.Build{Id: last + 1}, Source: &kilnv1.Source{}, Jobs: []*kilnv1.Job{{Name: "a"}, {Name: "b"}}}
		must(t, s.Save(Changes{Builds: []NewBuild{build}}))
	}
	var ids []uint64
	for before, more := uint64(0), true; more; more = before != 0 {
		builds, next, err := s.Builds(before, 2, Filter{Also: func(b *kilnv1.Build) bool { return b.GetId() != 5 }})
		must(t, err)
		for _, build := range builds {
			if ids = append(ids, build.GetId()); len(build.GetJobs()) != 2 {
				t.Errorf("build %d has the jobs %v", build.GetId(), build.GetJobs())
			}
		}
		before = next
	}
	if !slices.Equal(ids, []uint64{7, 6, 4, 3, 2, 1}) {
		t.Errorf("got %v", ids)
	}
}

func TestRecipesWhoseNamesStartAlike(t *testing.T) {
	s := open(t)
	for _, name := range []string{"ucx-ci", "ucx", "uc", "ucx"} {
		revisions, err := s.RecipeRevisions(name)
		must(t, err)
		_, err = s.AddRecipe(&kilnv1.Recipe{Name: name, Text: make([]byte, len(revisions))})
		must(t, err)
	}
	must(t, s.RemoveRecipe("uc"))
	recipes, err := s.Recipes()
	if err != nil || len(recipes) != 2 || recipes[0].GetRevision() != 2 || recipes[1].GetName() != "ucx-ci" {
		t.Errorf("got %v, %v", recipes, err)
	}
	if _, err := s.Recipe("ucx-", 0); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestALogIsBytesAtAnOffset(t *testing.T) {
	s, attempt := open(t), &kilnv1.AttemptRef{BuildId: 1, Attempt: 1}
	log := s.Log(attempt, 0)
	must(t, log.Append(&kilnv1.LogChunk{Offset: 0, Data: []byte("one ")}))
	log.End()

	log = s.Log(attempt, 0) // As after a restart.
	followed := make(chan string)
	go func() {
		var text []byte
		_ = log.Read(t.Context(), 1, true, 3, func(_ int64, data []byte) error { text = append(text, data...); return nil })
		followed <- string(text)
	}()
	must(t, errors.Join(log.Append(&kilnv1.LogChunk{Offset: 0, Data: []byte("one")}), log.Append(&kilnv1.LogChunk{Offset: 2, Data: []byte("e two")})))
	if err := log.Append(&kilnv1.LogChunk{Offset: 8, Data: []byte("late")}); !errors.Is(err, logfile.ErrGap) {
		t.Errorf("got %v", err)
	}
	log.End()
	if got := <-followed; got != "ne two" || log.Append(&kilnv1.LogChunk{Offset: 7, Data: []byte("after the end")}) == nil {
		t.Errorf("got %q, and a size of %d", got, log.Size())
	}
}

func TestJobsOfFormat4LoseTheCapabilitiesThatEveryAgentHas(t *testing.T) {
	s := open(t)
	needing := func(capabilities ...string) *kilnv1.Requirements {
		return &kilnv1.Requirements{Capabilities: capabilities}
	}
	must(t, s.Save(Changes{Builds: []NewBuild{{Header: &kilnv1.Build{Id: 1}, Source: &kilnv1.Source{}, Jobs: []*kilnv1.Job{
		{Requirements: needing("memory", "modules", "uses"), Uses: []*kilnv1.Use{{Name: "ucx"}}},
		{Requirements: needing("uses")},
	}}}}))
	migrateAgain(t, s)
	build, err := s.Build(1)
	must(t, err)
	want := []*kilnv1.Job{{Requirements: needing("modules"), Uses: []*kilnv1.Use{{Name: "ucx"}}}, {Requirements: needing(), UsesMissing: true}}
	if !slices.EqualFunc(build.GetJobs(), want, func(a, b *kilnv1.Job) bool { return proto.Equal(a, b) }) {
		t.Errorf("got %v, want %v", build.GetJobs(), want)
	}
}
