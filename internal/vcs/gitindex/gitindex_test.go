package gitindex

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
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

func TestEncodeWritesTheSameBytesAsGit(t *testing.T) {
	for format, hash := range map[string]Hash{"sha1": SHA1, "sha256": SHA256} {
		dir := t.TempDir()
		object := strings.TrimSpace(shell(t, dir, "git init -q --object-format="+format+"; git hash-object -w --stdin </dev/null"))
		if HashOf(object) != hash {
			t.Errorf("%s is not taken for a name in %s", object, format)
		}
		entries := []Entry{
			{Path: "conflict", Mode: 0o100644, Stage: 3}, {Path: "conflict", Mode: 0o100755, Stage: 1},
			{Path: "a/b", Mode: 0o120000}, {Path: "a.c", Mode: 0o160000}, {Path: "é", Mode: 0o100644},
			{Path: strings.Repeat("long/", 900) + "name", Mode: 0o100644}, // Its length does not fit into the flags.
		}
		for length := range 8 { // Each length needs different padding.
			entries = append(entries, Entry{Path: strings.Repeat("x", length+1), Mode: 0o100644})
		}
		var list strings.Builder
		for i, e := range entries {
			entries[i].Object = object
			fmt.Fprintf(&list, "%o %s %d\t%s\n", e.Mode, object, e.Stage, e.Path)
		}
		compare := func(script string) {
			shell(t, dir, script)
			if diff := cmp.Diff(must(os.ReadFile(dir+"/.git/index")), Encode(hash, entries)); diff != "" {
				t.Errorf("%s, after %.50q (-git +ours):\n%s", format, script, diff)
			}
		}
		compare("git update-index --index-info <<END\n" + list.String() + "END")
		entries[6].AssumeUnchanged, entries[7].SkipWorktree = true, true
		entries = append(entries, Entry{Path: "new", Mode: 0o100644, Object: object, IntentToAdd: true})
		compare("git update-index --assume-unchanged x; git update-index --skip-worktree xx; touch new; git add -N new")
	}
}

func TestWithStatLetsGitSeeThatFilesAreUnchanged(t *testing.T) {
	for format, hash := range map[string]Hash{"sha1": SHA1, "sha256": SHA256} {
		dir := t.TempDir()
		object := strings.TrimSpace(shell(t, dir, "git init -q --object-format="+format+`
			git config core.checkStat minimal; git config core.trustCtime false
			echo text >same; git hash-object -w same`))
		index := Encode(hash, []Entry{
			{Path: "a-skipped", Mode: 0o100644, Object: object, SkipWorktree: true}, // It has a longer entry.
			{Path: "gone", Mode: 0o100644, Object: object},
			{Path: "same", Mode: 0o100644, Object: object},
		})
		mtime := time.Unix(1_600_000_000, 123)
		must(0, os.Chtimes(dir+"/same", mtime, mtime))
		stamped := WithStat(hash, index, func(path string) (time.Time, int64, bool) { return mtime, 5, path == "same" })
		for want, data := range map[string][]byte{"gone\nsame\n": index, "gone\n": stamped} {
			must(0, os.WriteFile(dir+"/.git/index", data, 0o600))
			// fsck verifies the index's checksum, and diff-files goes by times and sizes.
			if got := shell(t, dir, "git fsck >/dev/null 2>&1; git diff-files --name-only"); got != want {
				t.Errorf("%s: git takes %q for changed, want %q", format, got, want)
			}
		}
	}
}

func TestWithStatLeavesAnIndexThatItCannotRead(t *testing.T) {
	index := Encode(SHA1, []Entry{{Path: "first"}, {Path: "second", SkipWorktree: true}})
	unreadable := [][]byte{slices.Concat([]byte("DIRC\x00\x00\x00\x04"), index[8:]), slices.Concat([]byte("JUNK"), index[4:])}
	for length := range index {
		unreadable = append(unreadable, index[:length])
	}
	for _, data := range unreadable {
		if got := WithStat(SHA1, bytes.Clone(data), func(string) (time.Time, int64, bool) { return time.Unix(1, 1), 1, true }); !bytes.Equal(got, data) {
			t.Errorf("%q became %q", data, got)
		}
	}
}
