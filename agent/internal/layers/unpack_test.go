package layers

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/kiln/kiln/internal/errtype"
)

func TestALayerIsLaidOverAnother(t *testing.T) {
	longest := strings.Repeat("n", 255)
	for name, c := range map[string]struct {
		lower, upper []entry
		want         []string
	}{
		"names as tools write them": {
			upper: []entry{dir("./"), file("./a", "1"), file("/b", "2"), dir("c/"), file("../../d", "3"), file("e//f", "4")},
			want:  []string{"a: 1", "b: 2", "c/", "d: 3", "e/", "e/f: 4"}},
		"directories merge": {
			[]entry{file("d/a", "old"), file("d/b", "old")}, []entry{dir("d"), file("d/b", "new")},
			[]string{"d/", "d/a: old", "d/b: new"}},
		"each kind replaces another": {
			[]entry{file("a/x", ""), file("b", ""), symlink("c", "kept"), file("kept", "old"), symlink("l", "real"), dir("real")},
			[]entry{file("a", "new"), dir("b"), file("c", "new"), dir("l"), file("l/x", "new")},
			[]string{"a: new", "b/", "c: new", "kept: old", "l/", "l/x: new", "real/"}},
		"whiteouts": {
			[]entry{file("a", ""), file("d/e/f", ""), file("kept/x", "1"), symlink("l", "kept"), file(longest, "")},
			[]entry{file(".wh.a", ""), file(".wh.d", ""), file(".wh.l", ""), file(".wh.absent", ""), file(".wh."+longest, "")},
			[]string{"kept/", "kept/x: 1"}},
		"a whiteout spares its own layer": {
			[]entry{file("d/old", "")}, []entry{file("a", "new"), file("d/new", "new"), file(".wh.a", ""), file(".wh.d", "")},
			[]string{"a: new", "d/", "d/new: new"}},
		"whiteouts in a directory that is gone": {
			[]entry{file("d/x", ""), file("e/x", "")}, []entry{file(".wh.d", ""), file("d/.wh.x", ""), file("e", "new"), file("e/.wh.x", "")},
			[]string{"e: new"}},
		"an opaque whiteout comes first": {
			[]entry{file("d/old", ""), file("d/sub/old", ""), file("kept", "1")}, []entry{dir("d"), file("d/.wh..wh..opq", ""), file("d/sub/new", "2")},
			[]string{"d/", "d/sub/", "d/sub/new: 2", "kept: 1"}},
		"an opaque whiteout comes last": {
			[]entry{file("d/old", ""), file("d/sub/old", ""), file("kept", "1")}, []entry{dir("d"), file("d/sub/new", "2"), file("d/.wh..wh..opq", "")},
			[]string{"d/", "d/sub/", "d/sub/new: 2", "kept: 1"}},
		"an opaque root": {
			[]entry{file("d/old", "")}, []entry{file(".wh..wh..opq", ""), file("new", "1")},
			[]string{"new: 1"}},
		"a hard link to a lower layer": {
			[]entry{file("usr/bin/a", "1"), symlink("bin", "/usr/bin")}, []entry{hardLink("usr/bin/b", "./bin/a")},
			[]string{"bin -> /usr/bin", "usr/", "usr/bin/", "usr/bin/a: 1", "usr/bin/b = usr/bin/a"}},
		"one name of a hard link is replaced": {
			[]entry{file("a", "old"), hardLink("b", "a")}, []entry{file("a", "new")},
			[]string{"a: new", "b: old"}},
		"a file behind an absolute symlink": {
			[]entry{dir("usr/kiln-lib"), symlink("lib", "/usr/kiln-lib")}, []entry{file("lib/a", "1")},
			[]string{"lib -> /usr/kiln-lib", "usr/", "usr/kiln-lib/", "usr/kiln-lib/a: 1"}},
		"a symlink is changed between two files": {
			upper: []entry{symlink("l", "a"), file("l/x", "1"), symlink("l", "b"), file("l/x", "2")},
			want:  []string{"a/", "a/x: 1", "b/", "b/x: 2", "l -> b"}},
		"devices and pipes are left out": {
			[]entry{file("pipe", "old")},
			[]entry{special(tar.TypeChar, "dev/null"), special(tar.TypeBlock, "dev/sda"), hardLink("dev/zero", "dev/null"), special(tar.TypeFifo, "pipe")},
			[]string{"dev/"}},
	} {
		root := t.TempDir()
		if err := applyAll(newUnpacker(root), layerOf(c.lower...), layerOf(c.upper...)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(c.want, describe(root)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTheOwnerCanUseEveryFile(t *testing.T) {
	root := t.TempDir()
	lower := layerOf(file("shadow", "").withMode(0), file("su", "").withMode(0o6111), file("plain", "").withMode(0o444),
		dir("bin").withMode(0o555), file("bin/old", ""), dir("closed").withMode(0), dir("later"))
	must(0, applyAll(newUnpacker(root), lower, layerOf(file("bin/.wh.old", ""), file("bin/new", ""), dir("later").withMode(0o550))))
	for name, want := range map[string]fs.FileMode{
		"shadow": 0o600, "su": 0o711, "plain": 0o644, "bin/new": 0o644, "bin": fs.ModeDir | 0o755, "closed": fs.ModeDir | 0o700, "later": fs.ModeDir | 0o750,
	} {
		if got := must(os.Lstat(root + "/" + name)).Mode(); got != want {
			t.Errorf("%s has the mode %v, want %v", name, got, want)
		}
	}
}

func TestFilesAndSymlinksKeepTheirTimes(t *testing.T) {
	root := t.TempDir()
	must(0, applyAll(newUnpacker(root), layerOf(file("a", "1"), symlink("l", "absent"))))
	for _, name := range []string{"a", "l"} {
		if got := must(os.Lstat(root + "/" + name)).ModTime(); !got.Equal(longAgo) {
			t.Errorf("%s has the time %v, want %v", name, got, longAgo)
		}
	}
}

// inEachFormat returns a layer by the name of its compression.
func inEachFormat(layer []byte) map[string][]byte {
	compress := func(w io.WriteCloser) {
		must(w.Write(layer))
		must(0, w.Close())
	}
	var gzipped, zstdCompressed bytes.Buffer
	compress(gzip.NewWriter(&gzipped))
	compress(must(zstd.NewWriter(&zstdCompressed)))
	return map[string][]byte{"plain": layer, "gzip": gzipped.Bytes(), "zstd": zstdCompressed.Bytes()}
}

func TestEachCompressionIsRead(t *testing.T) {
	large := strings.Repeat("0123456789", 300_000) // More than is read ahead.
	for format, layer := range inEachFormat(layerOf(file("a", large), file("b", "1"))) {
		root := t.TempDir()
		if err := applyAll(newUnpacker(root), layer); err != nil || !slices.Equal(describe(root), []string{"a: " + large, "b: 1"}) {
			t.Errorf("%s: the files differ, with the error %v", format, err)
		}
	}
}

func TestACutOffLayerIsInvalid(t *testing.T) {
	var content []byte
	for i := range 5000 {
		content = fmt.Appendln(content, i)
	}
	for format, layer := range inEachFormat(layerOf(file("a", string(content)))) {
		for _, length := range []int{2, 4, 10, 100, 600, len(layer) / 2} {
			if err := applyAll(newUnpacker(t.TempDir()), layer[:length]); !errtype.Is[*InvalidError](err) {
				t.Errorf("%s, cut to %d bytes: got %v", format, length, err)
			}
		}
	}
}

func TestAFailedReadIsNoFaultOfTheLayer(t *testing.T) {
	broken := errors.New("the connection broke")
	for format, layer := range inEachFormat(layerOf(file("a", strings.Repeat("x", 10_000)))) {
		err := newUnpacker(t.TempDir()).Apply(io.MultiReader(bytes.NewReader(layer[:len(layer)/2]), iotest.ErrReader(broken)))
		if !errors.Is(err, broken) || errtype.Is[*InvalidError](err) {
			t.Errorf("%s: got %#v", format, err)
		}
	}
}

func TestAFullDiskIsNoFaultOfTheLayer(t *testing.T) {
	u := newUnpacker(t.TempDir())
	u.CheckRoom = func(bytes int64) error {
		if bytes > 3 {
			return syscall.ENOSPC
		}
		return nil
	}
	err := applyAll(u, layerOf(file("small", "123"), file("large", "1234")))
	if got := describe(u.Root); !errors.Is(err, syscall.ENOSPC) || errtype.Is[*InvalidError](err) || !slices.Equal(got, []string{"small: 123"}) {
		t.Errorf("got %q, %#v", got, err)
	}
}

func TestInvalidLayersNameTheEntry(t *testing.T) {
	for want, layer := range map[string][]byte{
		"not a whole tar archive":               bytes.Repeat([]byte("text"), 1000),
		`"a/b": not a directory`:                layerOf(file("a", ""), file("a/b", "")),
		`"b": it is a hard link to "/a"`:        layerOf(hardLink("b", "a")),
		`"b": operation not permitted`:          layerOf(dir("a"), hardLink("b", "a")),
		`"l/a": too many levels`:                layerOf(symlink("l", "l"), file("l/a", "")),
		`nnn": file name too long`:              layerOf(file(strings.Repeat("n", 256), "")),
		`".wh.": it is a whiteout of no file`:   layerOf(file(".wh.", "")),
		`".wh...": it is a whiteout of no file`: layerOf(file(".wh...", "")),
	} {
		root := t.TempDir()
		if err := applyAll(newUnpacker(root), layer); !errtype.Is[*InvalidError](err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), root) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLimitsCoverAllLayers(t *testing.T) {
	negative := dir("d")
	negative.Size = -100
	for name, c := range map[string]struct {
		upper []entry
		fits  bool
	}{
		"at both limits":                     {[]entry{dir("d"), file("d/b", "12345")}, true},
		"too many files":                     {[]entry{dir("d"), symlink("b", "a"), hardLink("c", "a")}, false},
		"too many bytes":                     {[]entry{file("b", "123456")}, false},
		"directories that are only implied":  {[]entry{file("d/e/b", "")}, false},
		"a directory with a size below zero": {[]entry{negative, file("b", "123456")}, false},
	} {
		u := newUnpacker(t.TempDir())
		u.Limit = Size{Files: 3, Bytes: 10}
		err := applyAll(u, layerOf(file("a", "12345")), layerOf(c.upper...))
		if c.fits && (err != nil || u.Unpacked != u.Limit) || !c.fits && (!errtype.Is[*InvalidError](err) || !strings.Contains(err.Error(), "limit of 3 files")) {
			t.Errorf("%s: got %v after %+v", name, err, u.Unpacked)
		}
	}
}

func TestMountPointsReplaceWhatIsInTheirWay(t *testing.T) {
	root := t.TempDir()
	must(0, applyAll(newUnpacker(root), layerOf(file("tmp/old", ""), file("proc", ""), symlink("dev", "conf"), symlink("etc", "conf"),
		file("conf/passwd", "root"), symlink("conf/resolv.conf", "passwd"), file("conf/hosts/old", ""))))
	must(0, AddMountPoints(root))
	want := []string{"conf/", "conf/group: ", "conf/hostname: ", "conf/hosts: ", "conf/passwd: root", "conf/resolv.conf: ",
		"dev/", "etc -> conf", "kiln/", "proc/", "sys/", "tmp/"}
	if diff := cmp.Diff(want, describe(root)); diff != "" {
		t.Error(diff)
	}
}

func TestAnImageWhoseEtcIsAFileIsInvalid(t *testing.T) {
	root := t.TempDir()
	must(0, applyAll(newUnpacker(root), layerOf(file("etc", ""))))
	if err := AddMountPoints(root); !errtype.Is[*InvalidError](err) {
		t.Errorf("got %v", err)
	}
}
