package source

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// takeAfter runs a shell script in a new directory, and takes a snapshot of that.
func takeAfter(t *testing.T, script string) (*Checkout, string) {
	t.Helper()
	dir := t.TempDir()
	runIn(t, dir, script)
	checkout, err := Take(t.Context(), dir, t.TempDir(), tree.DefaultLimit)
	if err != nil {
		t.Fatal(err)
	}
	return checkout, dir
}

func TestWhatIsSent(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"outside git": {
			`mkdir -p m4 out src/gen; touch a.c a.o keep.o out/x src/b.o src/gen/y; mkfifo pipe
			printf '\357\273\277*.o\r\n# note\r\n!keep.o\r\n/out/\r\n' >.gitignore; echo gen >src/.kilnignore`,
			"f:.gitignore f:a.c f:keep.o d:m4 d:src f:src/.kilnignore",
		},
		"a .kilnignore may be UTF-16, but a .gitignore may not, as for git": {
			`touch a b; printf '\377\376a\000\n\000' >.gitignore; printf '\377\376b\000\n\000' >.kilnignore`,
			"f:.gitignore f:.kilnignore f:a",
		},
		"a copy of a configured checkout": {
			`touch configure config.status a.c; printf 'configure\nconfig.status\n' >.gitignore`,
			"f:.gitignore f:a.c",
		},
		"a directory that became a symlink": {
			`git init -q; mkdir a; touch a/x; git add .; mv a b; ln -s b a`,
			"l:a d:b f:b/x",
		},
		"a file that became a directory": {
			`git init -q; touch a; git add .; rm a; mkdir a; touch a/x`,
			"d:a f:a/x",
		},
		"a conflict": {
			`git init -q -b one; git commit -q --allow-empty -m 0; git branch two; echo 1 >a; git add a; git commit -qm 1
			git checkout -q two; echo 2 >a; git add a; git commit -qm 2; git merge one || true`,
			"f:a",
		},
		"a submodule that is not initialised, and a clone that is no submodule": {
			`git init -q; mkdir empty; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,empty
			git init -q clone; touch clone/x clone/y; echo y >clone/.git/info/exclude`,
			"d:clone f:clone/x d:empty",
		},
		"a line for a directory or with a wildcard sends no secret, and nothing that git ignores": {
			`git init -q; mkdir ci; touch ci/a.env ci/b.env ci/a.c ci/local.mk c.env; echo local.mk >.git/info/exclude
			printf '!ci/\n!ci\n!*.env\n!ci/*\n!ci/b.env\n' >.kilnignore`,
			"f:.kilnignore d:ci f:ci/a.c f:ci/b.env",
		},
		"a line for one file sends it, though git ignores it": {
			`git init -q; mkdir out; touch make.inc out/a out/b; printf 'make.inc\nout\n' >.git/info/exclude
			printf '!make.inc\n!/out/a\n!out\n!absent\n!../outside\n!.git/config\n' >.kilnignore`,
			"f:.kilnignore f:make.inc d:out f:out/a",
		},
		"a clone inside a checkout": {
			`git init -q; echo '*.private' >.git/info/exclude; git init -q clone; cd clone; touch a a.private tracked.private; git add tracked.private`,
			"d:clone f:clone/a f:clone/tracked.private",
		},
		"a project that only looks like a release tarball": {
			`mkdir aux autom4te.cache; touch configure notes.txt aux/install-sh aux/notes autom4te.cache/requests
			printf 'configure\nnotes.txt\naux/\n*.cache\n' >.gitignore`,
			"f:.gitignore d:aux f:aux/install-sh f:configure",
		},
		"the same outside git": {
			`mkdir out; touch out/a out/b; echo out >.gitignore; printf '!out/\n!out/a\n' >.kilnignore`,
			"f:.gitignore f:.kilnignore d:out f:out/a",
		},
		"secrets that git tracks, and look-alikes": {
			`git init -q; touch .env; git add .env; touch .env.example .env.local; echo 'starts -----BEGIN PRIVATE KEY-----' >doc`,
			"f:.env f:.env.example f:doc",
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkout, _ := takeAfter(t, c.script)
			if got := sent(t, checkout); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func sent(t *testing.T, checkout *Checkout) string {
	t.Helper()
	var got []string
	if err := tree.NewReader(checkout).Walk(checkout.Root, func(path string, e tree.Entry) error {
		got = append(got, string(rune(e.Kind))+":"+path)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return strings.Join(got, " ")
}

func TestWhatACheckoutIgnoresStaysInADirectoryThatItDoesNotTrack(t *testing.T) {
	for _, ignored := range []string{"nothing", "/tools/", "new", "*"} {
		top := t.TempDir()
		runIn(t, top, `git init -q; mkdir -p tools/new; printf '%s\n' '`+ignored+`' private.txt >.gitignore; echo /new/b >tools/.gitignore; echo c >.git/info/exclude
			cd tools/new; touch a b c private.txt`)
		checkout, err := Take(t.Context(), top+"/tools/new", t.TempDir(), tree.DefaultLimit)
		if err != nil || sent(t, checkout) != "f:a" {
			t.Errorf("with the line %s: got %s, %v", ignored, sent(t, checkout), err)
		}
	}
}

func TestAFileThatChangesAfterTheSnapshotIsNotSent(t *testing.T) {
	for name, change := range map[string]func(string) error{
		"edited":  func(path string) error { return os.WriteFile(path, []byte("new\n"), 0o666) },
		"removed": os.Remove,
	} {
		checkout, dir := takeAfter(t, "echo old >file")
		err := errors.Join(change(dir+"/file"), blob.Send(io.Discard, checkout, checkout.Blobs()))
		if _, noticed := errors.AsType[*blob.MismatchError](err); !noticed {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
