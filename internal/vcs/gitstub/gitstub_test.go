package gitstub

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shell runs a script with a git that has none of the user's settings.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Ada", "GIT_AUTHOR_EMAIL=ada@example.com", "GIT_COMMITTER_NAME=Ada", "GIT_COMMITTER_EMAIL=ada@example.com"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// questions are what build scripts ask to find their version. Some of them fail, and must then fail in the stub too.
const questions = `for question in 'rev-parse HEAD' 'rev-parse --short HEAD' 'rev-parse --abbrev-ref HEAD' 'log -1 --format=%H/%T/%an/%ct/%s' \
	describe 'describe --tags --long' 'describe --always --dirty' 'describe --tags --match=v[0-9]*'
do echo "$question: $(git $question 2>/dev/null || echo failed)"; done`

func TestGitAnswersAsInTheCheckout(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	const start = `save() { echo $1 >$1; git add $1; git commit -qm $1; }; git init -q -b main `
	for name, script := range map[string]string{
		"no commit":          "; touch a",
		"no tag, and dirty":  "; save a; echo edit >a; git config core.abbrev 12",
		"two kinds of tag":   "; save a; git tag -am 1 v1; save b; git tag nightly; save c; git checkout -qb topic/x",
		"detached, at a tag": "; save a; save b; git tag light; git tag -am 2 v2; git checkout -q --detach",
		"a merge":            "; save a; git tag -am 1 v1; git checkout -qb side; save b; git checkout -q main; save c; git merge -q --no-edit side",
		"SHA-256":            "--object-format=sha256; save a; git tag -am 1 v1; save b; echo edit >a",
	} {
		t.Run(name, func(t *testing.T) {
			checkout, stub := t.TempDir(), t.TempDir()
			shell(t, checkout, start+script)
			repositories := must(source.Take(t.Context(), checkout, t.TempDir(), tree.DefaultLimit)).Source().GetRepositories()
			must(0, Check(repositories))
			must(0, Write(stub+"/.git", repositories[0]))
			if diff := cmp.Diff(shell(t, checkout, questions), shell(t, stub, questions)); diff != "" {
				t.Errorf("(-checkout +stub):\n%s", diff)
			}
		})
	}
}

func TestCheckRefusesWhatNoGitGives(t *testing.T) {
	type repository = kilnv1.Repository
	id := strings.Repeat("a", 40)
	for name, change := range map[string]func(*repository){
		"":                          func(*repository) {},
		"a path above the tree":     func(r *repository) { r.Path = []byte("sub/../..") },
		"an absolute path":          func(r *repository) { r.Path = []byte("/sub") },
		"a short commit":            func(r *repository) { r.Commit = id[:7] },
		"a commit with no tree":     func(r *repository) { r.CommitObject = []byte("parent " + id + "\n") },
		"a branch that leaves refs": func(r *repository) { r.Branch = []byte("../../config") },
		"a branch of two lines":     func(r *repository) { r.Branch = []byte("main\nmore") },
		"a tag that leaves refs":    func(r *repository) { r.Tags[0].Name = []byte("../../config") },
		"a tag with no name":        func(r *repository) { r.Tags[0].Name = nil },
		"a negative distance":       func(r *repository) { r.Tags[0].Distance = -1 },
		"a tag too far back":        func(r *repository) { r.Tags[0].Distance++ },
	} {
		r := &repository{Path: []byte("sub"), Commit: id, CommitObject: []byte("tree " + id + "\n"), Branch: []byte("topic/x"),
			Tags: []*kilnv1.GitTag{{Name: []byte("v1.0"), Distance: maxDistance}}}
		change(r)
		if err := Check([]*repository{r}); (err == nil) != (name == "") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
