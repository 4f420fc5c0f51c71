package revision

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/source"
)

// repository is a real checkout in a temporary directory.
type repository struct {
	t           *testing.T
	dir, gitDir string
}

// newRepository runs a script in a new repository. There, "save NAME" commits all files and tags the commit.
func newRepository(t *testing.T, script string) repository {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := t.TempDir()
	r := repository{t, dir, dir + "/.git"}
	r.run("git init -q -b main\n" + script)
	return r
}

func (r repository) run(script string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "sh", "-ec", `save() { git add -A; git commit -q --allow-empty -m "$1"; git tag "$1"; }`+"\n"+script)
	cmd.Dir = r.dir
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=Ada", "GIT_AUTHOR_EMAIL=ada@example.com", "GIT_AUTHOR_DATE=2020-02-03T12:00:00Z",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%v\n%s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r repository) hash(name string) string {
	r.t.Helper()
	return r.run("git rev-parse " + name)
}

func (r repository) exporter(subdir string) *Exporter {
	r.t.Helper()
	e, release, err := OfCheckout(r.t.Context(), filepath.Join(r.dir, subdir), r.t.TempDir())
	must(r.t, err)
	r.t.Cleanup(release)
	return e
}

func (r repository) take(e *Exporter, name string) (*source.Checkout, error) {
	r.t.Helper()
	return e.Take(r.t.Context(), r.hash(name), "", tree.DefaultLimit)
}

// files exports a commit, and returns the content of its files by their paths.
func (r repository) files(e *Exporter, name string) map[string]string {
	r.t.Helper()
	checkout, err := r.take(e, name)
	must(r.t, err)
	files, trees := map[string]string{}, tree.NewReader(checkout)
	must(r.t, trees.Walk(checkout.Root, func(path string, entry tree.Entry) error {
		if !entry.Kind.IsFile() || strings.HasPrefix(path, ".git") {
			return nil
		}
		var content strings.Builder
		err := trees.Copy(&content, entry)
		files[path] = strings.TrimSpace(content.String())
		return err
	}))
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func failsWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("want an error with %q, got %v", words, err)
	}
}

// withSubmodule moves the submodule lib from its commit l0 to l3 in the commit "bump".
const withSubmodule = `git init -q lib; git config advice.addEmbeddedRepo false
printf '[submodule "the.lib"]\npath = lib\nurl = ../lib.git\n' >.gitmodules
(cd lib; echo 0 >v; save l0); save start; save idle
(cd lib; for n in 1 2 3; do echo $n >v; save l$n; done); save bump; save end
`

func (r repository) lib() repository { return repository{r.t, r.dir + "/lib", r.dir + "/lib/.git"} }

func TestResolveAcceptsOnlyCommits(t *testing.T) {
	r := newRepository(t, `save one; git tag -a -m note annotated; save two`)
	for name, want := range map[string]string{"main": "two", "HEAD~1": "one", "annotated": "one"} {
		got, err := Resolve(t.Context(), git.In(r.dir), name)
		must(t, err)
		equal(t, got, r.hash(want))
	}
	for _, name := range []string{"absent", "--all", "^main", "main^{tree}"} {
		_, err := Resolve(t.Context(), git.In(r.dir), name)
		failsWith(t, err, "the repository has no commit")
	}
}

func TestBetweenListsParentsFirst(t *testing.T) {
	r := newRepository(t, `save base; git branch side; save good; git checkout -q side; save branch; git checkout -q main; git merge -q -m merge side`)
	good, branch, merge := r.hash("good"), r.hash("branch"), r.hash("main")
	graph, err := Between(t.Context(), r.gitDir, good, merge)
	must(t, err)
	equal(t, graph, bisect.Graph{{Hash: branch, Parents: []string{r.hash("base")}}, {Hash: merge, Parents: []string{good, branch}}})
	if _, err := Between(t.Context(), r.gitDir, merge, good); !errors.Is(err, ErrNotAhead) {
		t.Errorf("a reversed range gave %v", err)
	}
}

func TestTakeExportsCommitsAndLeavesTheCheckoutAlone(t *testing.T) {
	r := newRepository(t, `echo 1 >a; echo old >gone; save one; echo 2 >a; rm gone; mkdir d; echo new >d/b; save two; echo edit >a; touch untracked`)
	e := r.exporter("")
	equal(t, r.files(e, "one"), map[string]string{"a": "1", "gone": "old"})
	equal(t, r.files(e, "two"), map[string]string{"a": "2", "d/b": "new"})
	checkout, err := e.Take(t.Context(), r.hash("one"), "topic", tree.DefaultLimit)
	must(t, err)
	equal(t, checkout.Repositories[0].GetCommit(), r.hash("one"))
	equal(t, string(checkout.Repositories[0].GetBranch()), "topic")
	equal(t, checkout.Repositories[0].GetDirty(), false)
	equal(t, r.run("git status --porcelain; git branch; cat a"), "M a\n?? untracked\n* main\nedit")
}

func TestTakeExportsOnlyTheProjectsDirectory(t *testing.T) {
	r := newRepository(t, `echo top >a; save one; mkdir project; echo inner >project/b; save two`)
	e := r.exporter("project")
	equal(t, r.files(e, "two"), map[string]string{"b": "inner"})
	_, err := r.take(e, "one")
	failsWith(t, err, "has no project/")
}

func TestTakeRefusesACommitPastTheLimit(t *testing.T) {
	r := newRepository(t, `touch a b; save small; touch c; save large`)
	e := r.exporter("")
	e.WriteLimit = &tree.Extent{Files: 2, Bytes: 100, Depth: 4}
	equal(t, r.files(e, "small"), map[string]string{"a": "", "b": ""})
	_, err := r.take(e, "large")
	failsWith(t, err, "limit of 2 files")
}

func TestFilteredFilesNeedTheirFilter(t *testing.T) {
	r := newRepository(t, `echo 'data filter=crypt' >.gitattributes; echo hidden >data; save one; echo data >.kilnignore; save ignored`)
	e := r.exporter("")
	_, err := r.take(e, "one")
	failsWith(t, err, `only a pointer for "data"`)
	equal(t, r.files(e, "ignored"), map[string]string{".kilnignore": "data"})

	r.run(`git config filter.crypt.smudge 'tr a-z A-Z'`)
	equal(t, r.files(e, "one"), map[string]string{"data": "HIDDEN"})
	e.RunsFilters = false
	_, err = r.take(e, "one")
	failsWith(t, err, "a guard fetches no such content")
}

func TestSubmodulesFollowTheCommitOrAPin(t *testing.T) {
	r := newRepository(t, withSubmodule)
	e := r.exporter("")
	equal(t, r.files(e, "start"), map[string]string{"lib/v": "0"})
	equal(t, r.files(e, "bump"), map[string]string{"lib/v": "3"})
	e.Pins = map[string]string{"lib": r.lib().hash("l1")}
	equal(t, r.files(e, "bump"), map[string]string{"lib/v": "1"})
	e.Pins["lib"] = strings.Repeat("1", 40)
	_, err := r.take(e, "bump")
	failsWith(t, err, "the submodule lib lacks its commit 111111111111")

	r.run("rm -rf lib")
	equal(t, r.files(e, "bump"), map[string]string{})
	equal(t, e.Absent, []string{"lib"})
}

func TestBumpsListsMovedSubmodules(t *testing.T) {
	r := newRepository(t, withSubmodule)
	lib := Submodule{Name: "the.lib", URL: "../lib.git", Path: "lib", Commit: r.lib().hash("l3"), ParentGitDir: r.gitDir}
	for name, want := range map[string][]Bump{"start": nil, "idle": nil, "bump": {{lib, r.lib().hash("l0")}}} {
		got, err := Bumps(t.Context(), r.gitDir, r.hash(name))
		must(t, err)
		equal(t, got, want)
	}
}

func TestBisectionContinuesInASubmodule(t *testing.T) {
	r := newRepository(t, withSubmodule)
	isBad := map[string]bool{r.hash("bump"): true, r.hash("end"): true, r.lib().hash("l2"): true, r.lib().hash("l3"): true}
	probe := func(_ context.Context, c Candidate) (bisect.Verdict, error) {
		if isBad[c.Pinned] || c.Pinned == "" && isBad[c.Commit] {
			return bisect.Bad, nil
		}
		return bisect.Good, nil
	}
	graph, err := Between(t.Context(), r.gitDir, r.hash("start"), r.hash("end"))
	must(t, err)
	got, err := Bisector{Exporter: r.exporter(""), Probe: probe, Width: func() int { return 1 }}.Find(t.Context(), graph)
	must(t, err)
	equal(t, got, Culprit{
		Summary:   Summary{r.hash("bump"), "Ada", "2020-02-03", "bump"},
		Submodule: "lib",
		Inner:     &Culprit{Summary: Summary{r.lib().hash("l2"), "Ada", "2020-02-03", "l2"}},
	})
}

func TestConcurrentExportersGetDirectoriesOfTheirOwn(t *testing.T) {
	r, cache := newRepository(t, `save one`), t.TempDir()
	open := func() (string, func()) {
		e, release, err := OfCheckout(t.Context(), r.dir, cache)
		must(t, err)
		t.Cleanup(release)
		return e.Dir, release
	}
	first, release := open()
	if second, _ := open(); second == first {
		t.Errorf("both work in %s", first)
	}
	release()
	third, _ := open()
	equal(t, third, first)
}
