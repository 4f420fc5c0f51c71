package tree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/testseed"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scanDir(t rapid.TB, dir string, cache *StatCache) *Snapshot {
	t.Helper()
	members, err := List(dir)
	must(t, err)
	snapshot, err := Scan(context.Background(), members, DefaultLimit, cache)
	must(t, err)
	return snapshot
}

func transfer(t rapid.TB, to *blob.Store, from blob.Source, digests []blob.Digest) {
	t.Helper()
	var stream bytes.Buffer
	must(t, blob.Send(&stream, from, digests))
	must(t, to.Receive(&stream, DefaultLimit.Bytes))
}

// scribble changes a directory at random. The names sort differently with and without a slash after them.
func scribble(t *rapid.T, dir string) {
	names := rapid.SampledFrom([]string{"a", "a.b", "a-", "a0", "\xe9", "b c"})
	for range rapid.IntRange(0, 8).Draw(t, "changes") {
		path := dir
		for _, name := range rapid.SliceOfN(names, 1, 3).Draw(t, "path") {
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				_ = os.Remove(path)
				must(t, os.Mkdir(path, 0o777))
			}
			path = filepath.Join(path, name)
		}
		must(t, os.RemoveAll(path))
		switch content := names.Draw(t, "content"); rapid.SampledFrom([]Kind{0, File, Executable, Symlink, Directory}).Draw(t, "kind") {
		case File:
			must(t, os.WriteFile(path, []byte(content), 0o666))
		case Executable:
			must(t, os.WriteFile(path, []byte(content), 0o777))
		case Symlink:
			must(t, os.Symlink("../"+content, path))
		case Directory:
			must(t, os.Mkdir(path, 0o777))
		}
	}
}

func TestACopyFollowsEditsByTheirDifferenceAlone(t *testing.T) {
	testseed.Default(t)
	rapid.Check(t, func(rt *rapid.T) {
		original, copied := t.TempDir(), t.TempDir()
		store, err := blob.OpenStore(t.TempDir(), blob.Cache)
		must(rt, err)
		reader, everything := NewReader(store), dirBlobs{}
		var previous blob.Digest
		for range 3 {
			scribble(rt, original)
			snapshot := scanDir(rt, original, nil)
			maps.Copy(everything, snapshot.dirs)
			needed, err := NewReader(everything).Blobs(snapshot.Root, previous)
			must(rt, err)
			transfer(rt, store, snapshot, needed)
			changes, err := reader.Diff(previous, snapshot.Root)
			must(rt, err)
			for _, change := range changes {
				must(rt, os.RemoveAll(copied+"/"+change.Path))
				if change.New.Kind != 0 {
					must(rt, reader.Write(copied+"/"+change.Path, change.New))
				}
			}
			previous = snapshot.Root
			if scanDir(rt, copied, nil).Root != previous {
				rt.Fatal("the copy differs")
			}
		}
	})
}

type dirBlobs map[blob.Digest][]byte

func (b dirBlobs) Open(d blob.Digest) (io.ReadCloser, int64, error) {
	return io.NopCloser(bytes.NewReader(b[d])), int64(len(b[d])), nil
}

func (b dirBlobs) add(dir Dir) blob.Digest {
	data := dir.Encode()
	b[blob.Sum(data)] = data
	return blob.Sum(data)
}

func TestEncodingIsFixed(t *testing.T) {
	content := blob.Sum([]byte("hi"))
	got := Dir{{Name: "a", Kind: Executable, Digest: content, Size: 2}, {Name: "b", Kind: Symlink, Target: "a"}, {Name: "c", Kind: Directory, Digest: content}}.Encode()
	want := "kiln tree 1\nxa\x00" + string(content[:]) + "\x00\x00\x00\x00\x00\x00\x00\x02lb\x00a\x00dc\x00" + string(content[:])
	if string(got) != want {
		t.Errorf("got %q", got)
	}
}

func TestUnsafeDirectoriesAreRefused(t *testing.T) {
	link := func(name string) Entry { return Entry{Name: name, Kind: Symlink, Target: "/"} }
	for _, dir := range []Dir{
		{link("..")}, {link(".")}, {link("")}, {link("a/b")}, {link("/etc")},
		{link("a"), {Name: "a", Kind: Directory}}, {link("b"), link("a")}, {{Name: "a", Kind: 'z'}}, {{Name: "a", Kind: File, Size: -1}},
	} {
		if _, err := Decode(dir.Encode()); !errors.Is(err, ErrMalformed) {
			t.Errorf("%v: got %v", dir, err)
		}
	}
}

func TestVerifier(t *testing.T) {
	dir := t.TempDir()
	must(t, errors.Join(os.Mkdir(dir+"/sub", 0o777), os.WriteFile(dir+"/sub/file", []byte("content"), 0o666)))
	snapshot, file := scanDir(t, dir, nil), blob.Sum([]byte("content"))
	store, err := blob.OpenStore(t.TempDir(), blob.Cache)
	must(t, err)
	verifier := NewVerifier(store, NewReader(store), DefaultLimit)
	expectMissing := func(want ...blob.Digest) {
		t.Helper()
		if got, err := verifier.Missing(snapshot.Root); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	}
	expectMissing(snapshot.Root)
	transfer(t, store, snapshot, snapshot.Blobs()[1:])
	expectMissing(file)
	transfer(t, store, snapshot, []blob.Digest{file})
	expectMissing()
	must(t, verifier.Discard(file))
	expectMissing(file)
}

func TestAFewBlobsCannotStandForAHugeTree(t *testing.T) {
	for limit, shape := range map[string]struct{ width, depth int }{"1,000,000 files": {2, 60}, "256 directories deep": {1, 257}} {
		blobs := dirBlobs{}
		root := blobs.add(nil)
		for range shape.depth {
			root = blobs.add(Dir{{Name: "a", Kind: Directory, Digest: root}, {Name: "b", Kind: Directory, Digest: root}}[:shape.width])
		}
		store, err := blob.OpenStore(t.TempDir(), blob.Cache)
		must(t, err)
		transfer(t, store, blobs, slices.Collect(maps.Keys(blobs)))
		_, err = NewVerifier(store, NewReader(store), DefaultLimit).Missing(root)
		if refused, ok := errors.AsType[*LimitError](err); !ok || refused.Limit != limit {
			t.Errorf("got %v, want the limit of %s", err, limit)
		}
	}
}

func TestStatCache(t *testing.T) {
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "cache")
	must(t, errors.Join(os.WriteFile(dir+"/same", []byte("same"), 0o666), os.WriteFile(dir+"/edited", []byte("old"), 0o666)))
	saveAfter := func(settling time.Duration) (trusted bool) {
		cache := LoadStatCache(path)
		scanDir(t, dir, cache)
		cache.began = cache.began.Add(settling)
		must(t, cache.Save())
		_, trusted = LoadStatCache(path).lookup(&cache.files[0])
		return trusted
	}
	if saveAfter(0) || !saveAfter(2*racyWindow) {
		t.Fatal("a file must be trusted only once it has settled")
	}

	// An editor that keeps the size and the time still changes the inode or the ctime.
	info, err := os.Stat(dir + "/edited")
	must(t, errors.Join(err, os.WriteFile(dir+"/draft", []byte("new"), 0o666), os.Rename(dir+"/draft", dir+"/edited")))
	must(t, os.Chtimes(dir+"/edited", time.Time{}, info.ModTime()))
	cache := LoadStatCache(path)
	root := scanDir(t, dir, cache).Root
	if got := cache.Changed(); !slices.Equal(got, []blob.Digest{blob.Sum([]byte("new")), root}) {
		t.Errorf("changed: %v", got)
	}

	must(t, os.Truncate(path, 40))
	if LoadStatCache(path).Knows("same") {
		t.Error("a torn cache was believed")
	}
}
