package layers

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
)

// The fuzzer's input is a list of records. Each has a byte for its kind, one for its mode, and one for each part of its name and its target.
const (
	partsPerPath = 3
	recordSize   = 2 + 2*partsPerPath
	maxRecords   = 12
	// rootDepth is more than all records together can climb, so that even a broken Unpacker stays in the test's directory.
	rootDepth = partsPerPath * (maxRecords + 1)

	// nextLayer is the kind of the record that ends a layer.
	nextLayer = '|'
	// beside stands for the absolute path of the directory that holds the root. No other path is absolute.
	beside = "BESIDE"
)

var (
	recordKinds = []byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo, nextLayer}
	recordModes = []int64{0o777, 0, 0o555, 0o4755}
	pathParts   = []string{".", "..", beside, "a", "b", "root", "outside", "passwd", "etc", "dev",
		".wh.a", ".wh.root", ".wh.outside", ".wh.passwd", ".wh..", ".wh...", opaqueWhiteout}
)

func record(kind byte, name, target string) []byte {
	encoded := make([]byte, recordSize)
	encoded[0] = byte(slices.Index(recordKinds, kind))
	for i, path := range []string{name, target} {
		for j, part := range strings.Split(path, "/") {
			encoded[2+i*partsPerPath+j] = byte(max(0, slices.Index(pathParts, part)))
		}
	}
	return encoded
}

func pick[T any](choices []T, index byte) T { return choices[int(index)%len(choices)] }

func decodePath(encoded []byte, besideRoot string) string {
	var parts []string
	for _, index := range encoded {
		parts = append(parts, pick(pathParts, index))
	}
	if parts[0] == beside {
		parts[0] = besideRoot
	}
	return strings.Join(parts, "/")
}

func decodeLayers(input []byte, besideRoot string) (layers [][]byte) {
	var entries []entry
	for r := range slices.Chunk(input[:min(len(input)/recordSize, maxRecords)*recordSize], recordSize) {
		e := special(pick(recordKinds, r[0]), decodePath(r[2:2+partsPerPath], besideRoot)).withMode(pick(recordModes, r[1]))
		switch e.Typeflag {
		case nextLayer:
			layers, entries = append(layers, layerOf(entries...)), nil
			continue
		case tar.TypeReg:
			e.Size, e.content = 3, "new"
		case tar.TypeSymlink, tar.TypeLink:
			e.Linkname = strings.TrimSuffix(strings.TrimSuffix(decodePath(r[2+partsPerPath:], besideRoot), "/."), "/.")
		}
		entries = append(entries, e)
	}
	return append(layers, layerOf(entries...))
}

// describeOutside describes all that is below top, but not below root.
func describeOutside(top, root string) (lines []string) {
	must(0, filepath.WalkDir(top, func(path string, found fs.DirEntry, err error) error {
		info := must(must(found, err).Info())
		switch {
		case path == root && info.IsDir():
			lines = append(lines, "the root")
			return fs.SkipDir
		case info.Mode().IsRegular():
			lines = append(lines, string(must(os.ReadFile(path))))
		}
		lines = append(lines, fmt.Sprint(path, info.Mode(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Nlink))
		return nil
	}))
	return lines
}

func FuzzUnpack(f *testing.F) {
	const regular, directory, symbolic, hard = tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink
	for _, way := range []string{"../outside", beside + "/outside", ".."} {
		link := record(symbolic, "a", way)
		for _, seed := range [][][]byte{
			{record(regular, way+"/passwd", ""), record(directory, way, ""), record(regular, way+"/.wh.passwd", ""), record(hard, "b", way+"/passwd")},
			{link, record(regular, "a/passwd", ""), record(directory, "a", "")},
			{link, record(nextLayer, "", ""), record(regular, "a/.wh.passwd", ""), record(regular, "a/"+opaqueWhiteout, ""), record(regular, ".wh.a", "")},
			{link, record(hard, "b", "a/passwd")},
			{record(symbolic, "a", way+"/passwd"), record(hard, "b", "a"), record(regular, "b", "")},
			{record(regular, "a/b", ""), link, record(regular, "a/passwd", "")},
			{record(regular, "b/b", ""), link, record(hard, "b", "a"), record(regular, "b/passwd", "")},
			{record(symbolic, "etc", way), record(symbolic, "dev", way)},
			{record(symbolic, "etc/passwd", way+"/passwd"), record(regular, ".wh...", "")},
		} {
			f.Add(slices.Concat(seed...))
		}
	}
	top := f.TempDir()
	besideRoot := top + strings.Repeat("/d", rootDepth)
	root := besideRoot + "/root"
	must(0, errors.Join(os.MkdirAll(besideRoot+"/outside/a", 0o750), os.WriteFile(besideRoot+"/outside/passwd", []byte("old"), 0o400),
		os.WriteFile(besideRoot+"/passwd", []byte("old"), 0o400)))

	f.Fuzz(func(t *testing.T, input []byte) {
		must(0, errors.Join(disk.RemoveAll(root), os.Mkdir(root, 0o755)))
		before := describeOutside(top, root)
		u := newUnpacker(root)
		var errs []error
		for _, layer := range decodeLayers(input, besideRoot) { // An invalid layer must not make the next one dangerous either.
			errs = append(errs, applyAll(u, layer))
		}
		errs = append(errs, AddMountPoints(root))
		_, listErr := List(t.Context(), root)
		if diff := cmp.Diff(before, describeOutside(top, root)); diff != "" {
			t.Fatalf("something outside the root has changed: %s", diff)
		}
		for _, err := range append(errs, listErr) {
			if err != nil && !errtype.Is[*InvalidError](err) {
				t.Errorf("the node gets the blame for %v", err)
			}
		}
	})
}
