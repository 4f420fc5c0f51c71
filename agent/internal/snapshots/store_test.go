package snapshots

import (
	"errors"
	"math"
	"os"
	"testing"

	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, floor int64) *Store {
	t.Helper()
	blobs := must(blob.OpenStore(t.TempDir(), blob.Cache))
	return must(OpenStore(must(workspace.OpenPool(t.TempDir(), blobs, tree.NewReader(blobs))), t.TempDir(), floor))
}

// run is an attempt that writes its name to the file "output". The caller releases the workspace.
func run(t *testing.T, s *Store, attempt string) *workspace.Workspace {
	t.Helper()
	w := must(s.pool.Acquire(t.Context(), workspace.Request{Key: "key"}))
	must(w.Update(&kilnv1.Source{Tree: make([]byte, len(blob.Digest{}))})) // The zero digest is an empty tree.
	must(0, errors.Join(os.WriteFile(w.Build()+"/output", []byte(attempt), 0o600), WriteManifest(w, attempt, &JobInfo{})))
	return w
}

func keep(t *testing.T, s *Store, w *workspace.Workspace) {
	t.Helper()
	must(0, errors.Join(s.Keep(t.Context(), w), w.Release()))
}

func output(dirs workspace.Dirs) string { return string(must(os.ReadFile(dirs.Build() + "/output"))) }

// shellSees returns the output that a shell finds, and then overwrites it as a user might.
func shellSees(t *testing.T, s *Store, attempt string) (string, error) {
	t.Helper()
	shell, err := s.CopyForShell(t.Context(), CopyRequest{Key: "key", Attempt: attempt})
	if err != nil {
		return "", err
	}
	seen := output(shell.Dirs)
	return seen, errors.Join(os.WriteFile(shell.Build()+"/output", []byte("edited"), 0o600), shell.Remove())
}

func TestTheLastFailuresOutliveLaterBuildsAndShells(t *testing.T) {
	s := open(t, 0)
	for _, attempt := range []string{"1", "2", "3", "4"} {
		keep(t, s, run(t, s, attempt))
	}
	must(0, errors.Join(s.Trim("key"), run(t, s, "passed").Release(), run(t, s, "last").Release()))
	for attempt, want := range map[string]error{"1": ErrGone, "2": nil, "3": nil, "4": nil, "passed": ErrGone, "last": nil} {
		for range 2 {
			if got, err := shellSees(t, s, attempt); !errors.Is(err, want) || err == nil && got != attempt {
				t.Errorf("attempt %s: got %q, %v; want the error %v", attempt, got, err, want)
			}
		}
	}
}

func TestSnapshotsShareOnlyUnchangedFiles(t *testing.T) {
	s := open(t, 0)
	w := run(t, s, "1")
	must(0, os.WriteFile(w.Build()+"/same", []byte("same"), 0o600))
	mtime := must(os.Stat(w.Build() + "/output")).ModTime()
	keep(t, s, w)
	w = run(t, s, "2")
	must(0, os.Chtimes(w.Build()+"/output", mtime, mtime)) // Only its ctime shows the change.
	keep(t, s, w)
	newer, older := workspace.Dirs(s.List()[0].Dir), workspace.Dirs(s.List()[1].Dir)
	shared := os.SameFile(must(os.Stat(newer.Build()+"/same")), must(os.Stat(older.Build()+"/same")))
	if !shared || output(older) != "1" || output(newer) != "2" {
		t.Errorf("the outputs are %q and %q; the unchanged file is shared: %v", output(older), output(newer), shared)
	}
}

func TestAShellInPlaceWaitsForTheWorkspaceAndPutsItBack(t *testing.T) {
	s := open(t, 0)
	keep(t, s, run(t, s, "failed"))
	w, waits := run(t, s, "later"), 0
	shell := must(s.CopyForShell(t.Context(), CopyRequest{Key: "key", Attempt: "failed", InPlace: true, Waiting: func() {
		waits++
		must(0, w.Release())
	}}))
	if waits != 1 || shell.Dir() != w.Dir() || output(shell.Dirs) != "failed" {
		t.Errorf("after %d waits, the shell has %q in %s", waits, output(shell.Dirs), shell.Dir())
	}
	must(0, shell.Remove())
	if got, err := shellSees(t, s, "later"); err != nil || got != "later" {
		t.Errorf("afterwards the workspace has %q, %v", got, err)
	}
}

func TestNoCopyTakesTheDiskBelowItsFloor(t *testing.T) {
	s := open(t, math.MaxInt64/2)
	w := run(t, s, "1")
	keepErr := s.Keep(t.Context(), w)
	must(0, w.Release())
	_, shellErr := shellSees(t, s, "1")
	if left := must(os.ReadDir(s.scratch)); !errors.Is(keepErr, ErrNoRoom) || !errors.Is(shellErr, ErrNoRoom) || len(s.List())+len(left) > 0 {
		t.Errorf("got %v and %v; %v and %v are left", keepErr, shellErr, s.List(), left)
	}
}
