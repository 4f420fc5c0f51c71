package releases

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// newManager returns a Manager that has a store with some releases, and no farm.
func newManager(t *testing.T, releases ...*kilnv1.Release) *Manager {
	t.Helper()
	dir := t.TempDir()
	s, err := store.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	m := &Manager{Config: Config{Store: s, DataDir: dir}}
	for _, release := range releases {
		if err := m.save(release); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func isRefusal(err error, kind refusal.Kind) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused.Kind == kind
}

func TestTheSigningKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	m := newManager(t)
	first, firstErr := m.PublicKey()
	second, secondErr := m.PublicKey()
	if err := errors.Join(firstErr, secondErr); err != nil || !bytes.Equal(first, second) {
		t.Fatalf("got %x and then %x: %v", first, second, err)
	}
	if info, err := os.Stat(filepath.Join(m.DataDir, store.ReleaseKeyFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestALostKeyIsNotReplacedOnceItHasSignedARelease(t *testing.T) {
	m := newManager(t, &kilnv1.Release{Name: "v1", State: kilnv1.State_STATE_PASSED})
	if _, err := m.PublicKey(); !isRefusal(err, refusal.Unfit) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(m.DataDir, store.ReleaseKeyFile)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a new key was written: %v", err)
	}
}

func TestListPutsTheNewestFirstAndOmitsTheFiles(t *testing.T) {
	files := []*kilnv1.ReleaseFile{{Name: "SHA256SUMS"}}
	m := newManager(t, &kilnv1.Release{Name: "a", BuildId: 2, Files: files}, &kilnv1.Release{Name: "b", BuildId: 9}, &kilnv1.Release{Name: "c", BuildId: 1})
	all, err := m.List()
	var names []string
	for _, release := range all {
		names = append(names, release.GetName())
		if len(release.GetFiles()) > 0 {
			t.Errorf("%s is listed with its files", release.GetName())
		}
	}
	if err != nil || !slices.Equal(names, []string{"b", "a", "c"}) {
		t.Errorf("got %v, %v", names, err)
	}
}

func TestAnUnknownReleaseOrFileIsNotFound(t *testing.T) {
	m := newManager(t, &kilnv1.Release{Name: "v1", State: kilnv1.State_STATE_PASSED})
	for _, name := range []string{"v1", "v2"} {
		if err := m.WriteFile(new(bytes.Buffer), name, "absent.tar.gz"); !isRefusal(err, refusal.NotFound) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyAnUneditedCommitCanBeReleased(t *testing.T) {
	commit := &kilnv1.Repository{CommitObject: []byte("author A <a@example.com> 1 +0000\ncommitter C <c@example.com> 1700000000 +0100\n\nFix it\n")}
	if date, err := commitDate(&kilnv1.Source{Repositories: []*kilnv1.Repository{commit}}); err != nil || date.Unix() != 1700000000 {
		t.Errorf("got %v, %v", date, err)
	}
	for name, repositories := range map[string][]*kilnv1.Repository{"no git": nil, "no commit": {{}}, "an edited submodule": {commit, {Dirty: true}}} {
		if _, err := commitDate(&kilnv1.Source{Repositories: repositories}); !isRefusal(err, refusal.Invalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
