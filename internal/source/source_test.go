package source

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/blob"
	"github.com/kiln/kiln/internal/tree"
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
		"secrets that git tracks, and look-alikes": {
			`git init -q; touch .env; git add .env; touch .env.example .env.local; echo 'starts -----BEGIN PRIVATE KEY-----' >doc`,
			"f:.env f:.env.example f:doc",
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkout, _ := takeAfter(t, c.script)
			var got []string
			err := tree.NewReader(checkout).Walk(checkout.Root, func(path string, e tree.Entry) error {
				got = append(got, string(rune(e.Kind))+":"+path)
				return nil
			})
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("got %v, %v; want %s", got, err, c.want)
			}
		})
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
