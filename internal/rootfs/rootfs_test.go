package rootfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plant makes a directory. An entry is "name -> target" for a symlink, or the name of an executable file that holds its own name.
func plant(t *testing.T, entries ...string) string {
	t.Helper()
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	for _, entry := range entries {
		name, target, isSymlink := strings.Cut(entry, " -> ")
		must(0, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		if isSymlink {
			must(0, os.Symlink(target, dir+"/"+name))
		} else {
			must(0, os.WriteFile(dir+"/"+name, []byte(name), 0o755))
		}
	}
	return dir
}

func TestSymlinksLeadToTheImagesOwnFiles(t *testing.T) {
	f := Of(plant(t, "usr/lib/a.so.1", "lib -> /usr/lib", "usr/lib/a.so -> a.so.1", "up -> ../../usr", "loop -> /loop", "dangling -> /absent"))
	for path, want := range map[string]string{
		"/usr/lib/a.so.1": "/usr/lib/a.so.1", "/lib/a.so": "/usr/lib/a.so.1", "/up/lib": "/usr/lib", "/lib/..": "/usr", "/../..": "/",
		"/loop": "", "/dangling": "", "/lib/a.so/below": "", "": "",
	} {
		got, err := f.Resolve(path)
		_, statErr := f.Stat(path)
		if exists := want != ""; got != want || (err == nil) != exists || (statErr == nil) != exists || f.Exists(path) != exists {
			t.Errorf("%q: got %q, %v, and from Stat %v; want %q", path, got, err, statErr, want)
		}
	}
	if !f.IsDir("/lib") || f.IsDir("/lib/a.so") || len(f.List("/lib")) != 2 || f.List("/lib/a.so") != nil || f.List("/loop") != nil {
		t.Errorf("/lib lists %v, and a file lists %v", f.List("/lib"), f.List("/lib/a.so"))
	}
}

func TestNoPathLeadsOutOfAnImage(t *testing.T) {
	dir := plant(t, "secret", "root/relative -> ../secret", "root/parent -> ..")
	must(0, os.Symlink(dir+"/secret", dir+"/root/absolute"))
	t.Chdir(dir)
	f := Of(dir + "/root")
	for _, path := range []string{"/relative", "/absolute", "/parent/secret", "/../secret", dir + "/secret", "secret"} {
		_, openErr := fs.ReadFile(f.Sub("/"), path[1:])
		if f.Exists(path) || f.Text(path, 100) != "" || openErr == nil || !strings.HasPrefix(f.Direct(path), dir+"/root/") {
			t.Errorf("%s leads to %s, or directly to %s", path, f.OnDisk(path), f.Direct(path))
		}
	}
}

func TestWithShowsADirectoryOfTheMachine(t *testing.T) {
	image := Of(plant(t, "usr/opt/sdk/hidden", "usr/opt/sdk2/kept", "usr/lib/a.so", "opt -> usr/opt", "current -> /opt/sdk", "loop -> loop"))
	shared := plant(t, "tool", "a.so -> /usr/lib/a.so")
	f := image.With(shared, "/opt/sdk").With(shared, "/new/place").With(shared, "/loop/place")
	for path, want := range map[string]string{
		"/opt/sdk/tool": "tool", "/usr/opt/sdk/tool": "tool", "/current/tool": "tool", "/new/place/tool": "tool",
		"/opt/sdk/a.so": "usr/lib/a.so", "/opt/sdk/../sdk2/kept": "usr/opt/sdk2/kept", "/opt/sdk/hidden": "", "/tool": "",
	} {
		if got := f.Text(path, 100); got != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}
	if !image.Exists("/opt/sdk/hidden") {
		t.Error("With has changed the file system that it was called on")
	}
}

func TestTheZeroValueIsThisMachine(t *testing.T) {
	dir := plant(t, "file", "link -> file")
	f := FS{}.With(t.TempDir(), dir)
	if f.IsImage() || f.Direct(dir) != dir || f.Text(dir+"/link", 100) != "file" || must(f.Resolve(dir+"/link")) != dir+"/file" || len(f.Glob(dir, "*")) != 2 {
		t.Errorf("%s is at %s, and holds %q", dir, f.OnDisk(dir), f.Glob(dir, "*"))
	}
}

func TestTextReadsOnlySmallOrdinaryFiles(t *testing.T) {
	dir := plant(t, "four", "five5", "d/file")
	must(0, syscall.Mkfifo(dir+"/pipe", 0o600))
	for path, want := range map[string]string{"/four": "four", "/five5": "", "/d": "", "/pipe": "", "/absent": ""} {
		if got := Of(dir).Text(path, 4); got != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}
}

func TestGlobFollowsSymlinksAndTakesTheDirectoryLiterally(t *testing.T) {
	f := Of(plant(t, "real/a.pc", "real/b.txt", "sdk[1]/lib -> /real", "sdk[1]/README", "sdk1/lib/c.pc"))
	if got, want := f.Glob("/sdk[1]", "*/*.pc", "README", "absent"), []string{"/sdk[1]/lib/a.pc", "/sdk[1]/README"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLookPathFindsTheFirstProgram(t *testing.T) {
	dir := plant(t, "relative/cc", "dir/cc/file", "plain/cc", "usr/bin/gcc", "usr/bin/cc -> /usr/bin/gcc", "bin -> usr/bin", "last/cc")
	must(0, os.Chmod(dir+"/plain/cc", 0o644))
	const searchPath = "relative::/absent:/dir:/plain:/bin:/last"
	if cc, other := Of(dir).LookPath(searchPath, "cc"), Of(dir).LookPath(searchPath, "sh"); cc != "/bin/cc" || other != "" {
		t.Errorf("got %q and %q", cc, other)
	}
}
