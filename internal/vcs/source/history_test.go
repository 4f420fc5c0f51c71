package source

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// incompressible defines `grow`, which commits 20 kB that no pack can shrink.
const incompressible = "grow() { head -c 20000 /dev/urandom >data; git add .; git commit -qm grow; }\n"

func runIn(t *testing.T, dir, script string) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh", "-ec", "git() { command git -c user.name=t -c user.email=t@example.com \"$@\"; }\n"+script)
	shell.Dir = dir
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func historyOf(t *testing.T, dir, cacheDir string) *tree.Snapshot {
	t.Helper()
	checkout, err := Take(t.Context(), dir, cacheDir, tree.DefaultLimit)
	if err == nil {
		err = checkout.AddHistory(t.Context(), tree.DefaultLimit)
	}
	if err != nil {
		t.Fatal(err)
	}
	return checkout.History
}

func TestOnlyWhatIsNewInAHistoryIsNewToAFarm(t *testing.T) {
	dir, cacheDir := t.TempDir(), t.TempDir()
	runIn(t, dir, incompressible+"git init -q; for i in $(seq 12); do grow; done")
	sent := historyOf(t, dir, cacheDir).Blobs()
	for _, c := range []struct {
		script  string
		commits int64
	}{
		{"echo edit >>data", 0}, {"git reset -q --hard HEAD~; grow", 1}, {"grow", 1}, {"git tag -a -m v1 v1", 0}, {"grow; grow; grow", 3},
		{"git checkout -q v1", 0},
	} {
		runIn(t, dir, incompressible+c.script)
		history := historyOf(t, dir, cacheDir)
		var size int64
		for _, d := range slices.DeleteFunc(history.Blobs(), func(d blob.Digest) bool { return slices.Contains(sent, d) }) {
			size, sent = size+history.Size(d), append(sent, d)
		}
		if size/20000 != c.commits {
			t.Errorf("after %s, %d bytes are new", c.script, size)
		}
	}
}

func TestALongChainOfPacksIsShortened(t *testing.T) {
	cache, line := historyCache(t.TempDir()), commitLine{prefix: packPrefix}
	for n := range 3 * maxPacks {
		line.commits = append(line.commits, strings.Repeat("a", n%50+1)+strings.Repeat("b", n/50))
		links := line.packs(cache)
		for _, link := range links {
			if _, err := cache.makeOnce(link.name, func(string) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
		if len(links) > maxPacks || links[len(links)-1].revisions[0] != line.commits[n] {
			t.Fatalf("%d commits have the packs %v", n+1, links)
		}
	}
}

func TestTheHistoryIsThatOfTheSnapshotsMoment(t *testing.T) {
	checkout, dir := takeAfter(t, incompressible+"git init -q; grow; echo staged >new; git add new")
	want := historyOf(t, dir, checkout.cacheDir).Root
	later, err := PackHistoryOf(t.Context(), checkout.Repositories, dir, checkout.cacheDir, tree.DefaultLimit)
	if err != nil || later.Root != want {
		t.Errorf("another command packs another history: %v", err)
	}
	runIn(t, dir, incompressible+"grow")
	if own, err := checkout.PackHistory(t.Context(), tree.DefaultLimit); err != nil || own.Root != want {
		t.Errorf("a later commit has changed the history: %v", err)
	}
	if _, err := PackHistoryOf(t.Context(), checkout.Repositories, dir, checkout.cacheDir, tree.DefaultLimit); err == nil {
		t.Error("another command has packed staged changes that are gone")
	}
}
