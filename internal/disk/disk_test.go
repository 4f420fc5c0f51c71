package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPublishReplacesAFileWhole(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := t.TempDir()
	must(0, os.WriteFile(dir+"/file", []byte("the old content"), 0o666))
	reader := must(os.Open(dir + "/file"))
	defer reader.Close()
	for _, perm := range []fs.FileMode{0o644, 0o600} { // Neither the umask nor the old file decides the mode.
		must(0, Publish(dir+"/file", []byte("new"), perm))
		if got, mode := string(must(os.ReadFile(dir+"/file"))), must(os.Stat(dir+"/file")).Mode(); got != "new" || mode != perm {
			t.Errorf("got %q with mode %v, want mode %v", got, mode, perm)
		}
	}
	if got := string(must(io.ReadAll(reader))); got != "the old content" {
		t.Errorf("an earlier reader got %q", got)
	}
}

func TestAFailedPublishLeavesNoTemporaryFile(t *testing.T) {
	dir := t.TempDir()
	must(0, os.MkdirAll(dir+"/taken/inner", 0o777))
	err := Publish(dir+"/taken", []byte("new"), 0o600)
	if entries := must(os.ReadDir(dir)); err == nil || len(entries) != 1 {
		t.Errorf("got %v, and the directory has %v", err, entries)
	}
}

// Modes do not stop root, so only an ordinary user reaches the second removal.
func TestRemoveAllRemovesReadOnlyTreesAndFollowsNoSymlink(t *testing.T) {
	dir := t.TempDir()
	top, outside := dir+"/top", dir+"/outside"
	must(0, errors.Join(os.MkdirAll(top+"/read-only/closed", 0o777), os.WriteFile(top+"/read-only/closed/file", nil, 0o400),
		os.Mkdir(outside, 0o500), os.Symlink(outside, top+"/read-only/link"),
		os.Chmod(top+"/read-only/closed", 0), os.Chmod(top+"/read-only", 0o500), os.Chmod(top, 0o500)))
	for range 2 { // The second time, there is nothing to remove.
		if err := RemoveAll(top); err != nil || Exists(top) {
			t.Fatalf("got %v; the tree is still there: %v", err, Exists(top))
		}
	}
	if mode := must(os.Stat(outside)).Mode().Perm(); mode != 0o500 {
		t.Errorf("the symlink's target now has mode %v", mode)
	}
}

func TestReadSmallReadsOnlySmallOrdinaryFiles(t *testing.T) {
	dir := t.TempDir()
	must(0, errors.Join(os.WriteFile(dir+"/fits", []byte("1234"), 0o600), os.WriteFile(dir+"/large", []byte("12345"), 0o600),
		os.Symlink("fits", dir+"/symlink"), syscall.Mkfifo(dir+"/pipe", 0o600), os.Mkdir(dir+"/directory", 0o700)))
	if data, err := ReadSmall(dir+"/fits", 4); err != nil || string(data) != "1234" {
		t.Errorf("a file at the limit: got %q, %v", data, err)
	}
	for _, name := range []string{"large", "symlink", "pipe", "directory", "absent"} {
		if data, err := ReadSmall(dir+"/"+name, 4); err == nil || IsAbsent(err) != (name == "absent") {
			t.Errorf("%s: got %q, %v", name, data, err)
		}
	}
}

func TestWithinComparesWholeNames(t *testing.T) {
	for _, c := range []struct {
		path, dir string
		want      bool
	}{
		{"/opt/sdk", "/opt/sdk", true},
		{"/opt/sdk/lib", "/opt/sdk", true},
		{"/opt", "/", true},
		{"src/main.c", "src", true},
		{"/opt/sdk2", "/opt/sdk", false},
		{"/opt", "/opt/sdk", false},
		{"src", "/", false},
	} {
		if got := Within(c.path, c.dir); got != c.want {
			t.Errorf("Within(%q, %q) = %v", c.path, c.dir, got)
		}
	}
}
