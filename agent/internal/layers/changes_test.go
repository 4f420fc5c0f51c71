package layers

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/testseed"
)

// changesOf returns the layer of what change does to root.
func changesOf(ctx context.Context, root string, change func()) []byte {
	before := must(List(ctx, root))
	change()
	must(List(ctx, root))
	var layer bytes.Buffer
	must(0, WriteChanges(ctx, &layer, root, before, must(List(ctx, root))))
	return layer.Bytes()
}

// describeFully adds the modes, and the times of all but directories.
func describeFully(root string) []string {
	lines := describe(root)
	walk(root, func(name string, stat disk.Stat) {
		if stat.IsDir() {
			stat.Mtime = 0
		}
		lines = append(lines, fmt.Sprintf("%s has the mode %o and the time %d", name, stat.Mode, stat.Mtime))
	})
	return lines
}

// changeAtRandom does one thing that a script might. Many fail, as they would for the script.
func changeAtRandom(t *rapid.T, root *os.Root) {
	part := rapid.SampledFrom([]string{"a", "b", "d", "d", "e", "d.x", "\xff\n", ".wh.a", strings.Repeat("n", 255)})
	drawName := func() string { return strings.Join(rapid.SliceOfN(part, 1, 2).Draw(t, "name"), "/") }
	switch name := drawName(); rapid.SampledFrom([]string{"write", "mkdir", "remove", "rename", "symlink", "link", "chmod"}).Draw(t, "action") {
	case "write":
		_ = root.WriteFile(name, []byte(rapid.SampledFrom([]string{"", "1", "new"}).Draw(t, "content")), 0o644)
	case "mkdir":
		_ = root.MkdirAll(name, 0o755)
	case "remove":
		_ = root.RemoveAll(name)
	case "rename":
		_ = root.Rename(name, drawName())
	case "symlink":
		_ = root.Symlink(drawName(), name)
	case "link":
		_ = root.Link(name, drawName())
	case "chmod":
		_ = root.Chmod(name, rapid.SampledFrom([]fs.FileMode{0, 0o555, 0o640, 0o755 | fs.ModeSetuid}).Draw(t, "mode"))
	}
}

func TestUnpackedChangesGiveTheChangedImage(t *testing.T) {
	testseed.Default(t)
	base := layerOf(file("a", "old"), dir("d"), file("d/a", "old"), hardLink("b", "d/a"), dir("d/d"), file("d/d/a", "old"), symlink("e", "d"))
	tempDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		changed, unpacked := tempDir(), tempDir()
		must(0, applyAll(newUnpacker(changed), base))
		root := must(os.OpenRoot(changed))
		defer root.Close()
		layer := changesOf(t.Context(), changed, func() {
			for range rapid.IntRange(1, 20).Draw(t, "changes") {
				changeAtRandom(t, root)
			}
		})
		if err := applyAll(newUnpacker(unpacked), base, layer); err != nil {
			t.Fatal(err)
		} else if diff := cmp.Diff(describeFully(changed), describeFully(unpacked)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func namesIn(layer []byte) (names []string) {
	plain := must(zstd.NewReader(bytes.NewReader(layer)))
	defer plain.Close()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return names
		}
		names = append(names, must(header, err).Name)
	}
}

func TestALayerHasOnlyTheChanges(t *testing.T) {
	root := t.TempDir()
	must(0, applyAll(newUnpacker(root), layerOf(file("read", "1"), file("edited", "1"), file("gone/d/a", ""), file("kept/a", ""))))
	layer := changesOf(t.Context(), root, func() {
		must(os.ReadFile(root + "/read"))
		must(0, errors.Join(os.WriteFile(root+"/edited", []byte("2"), 0o644), os.RemoveAll(root+"/gone")))
	})
	if got, want := namesIn(layer), []string{".wh.gone", "edited"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAHardLinkOutlastsTheMoveOfItsDirectory(t *testing.T) {
	base, changed, unpacked := layerOf(file("a", "1"), hardLink("d/b", "a")), t.TempDir(), t.TempDir()
	must(0, applyAll(newUnpacker(changed), base))
	layer := changesOf(t.Context(), changed, func() { must(0, os.Rename(changed+"/d", changed+"/e")) })
	must(0, applyAll(newUnpacker(unpacked), base, layer))
	if diff := cmp.Diff([]string{"a: 1", "e/", "e/b = a"}, describe(unpacked)); diff != "" {
		t.Error(diff)
	}
}

func TestListRemovesWhatNoLayerCanHold(t *testing.T) {
	root := t.TempDir()
	must(0, errors.Join(syscall.Mkfifo(root+"/pipe", 0o600), os.MkdirAll(root+"/.wh.d/e", 0o755), os.WriteFile(root+"/a", []byte("123"), 0)))
	listing := must(List(t.Context(), root))
	if got := describe(root); !slices.Equal(got, []string{"a: 123"}) || len(listing) != 1 || listing.Bytes() != 3 || listing["a"].Mode&0o777 != 0o600 {
		t.Errorf("the root has %q, and the listing is %+v", got, listing)
	}
}

func TestListAndWriteChangesCanBeCancelled(t *testing.T) {
	root := t.TempDir()
	must(0, applyAll(newUnpacker(root), layerOf(file("a", "1"))))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, listErr := List(ctx, root)
	writeErr := WriteChanges(ctx, io.Discard, root, nil, must(List(t.Context(), root)))
	if !errors.Is(listErr, context.Canceled) || !errors.Is(writeErr, context.Canceled) {
		t.Errorf("got %v and %v", listErr, writeErr)
	}
}
