package content

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, minFree int64) *Store {
	t.Helper()
	dir := t.TempDir()
	return New(must(blob.OpenStore(dir, blob.Cache)), dir, &kilnv1.Limits{TreeFiles: 4, TreeBytes: 20, TreeDepth: 1}, minFree, zap.NewNop())
}

// scan returns a tree in which each file holds its own path.
func scan(t *testing.T, paths ...string) *tree.Snapshot {
	t.Helper()
	dir := t.TempDir()
	for _, path := range paths {
		must(0, errors.Join(os.MkdirAll(filepath.Join(dir, path, ".."), 0o777), os.WriteFile(dir+"/"+path, []byte(path), 0o600)))
	}
	return must(tree.Scan(t.Context(), must(tree.List(dir)), tree.DefaultLimit, nil))
}

func isRefusal(err error, kind refusal.Kind, words string) bool {
	r, ok := errors.AsType[*refusal.Error](err)
	return ok && r.Kind == kind && strings.Contains(r.Message, words)
}

func TestTreesPastALimitAreRefused(t *testing.T) {
	for limit, paths := range map[string][]string{
		"":                   {"a", "b", "d/at-all-three-max"},
		"4 files":            {"a", "b", "c", "d", "e"},
		"20 B":               {strings.Repeat("x", 21)},
		"1 directories deep": {"a/b/c"},
	} {
		s, snapshot := open(t, 0), scan(t, paths...)
		must(0, s.AddSnapshot(snapshot))
		missing, err := s.Missing(snapshot.Root)
		if limit == "" && (err != nil || len(missing) > 0) || limit != "" && (!errtype.Is[*tree.LimitError](err) || !strings.Contains(err.Error(), limit)) {
			t.Errorf("%q: got %v, %v; want the limit %q", paths, missing, err, limit)
		}
	}
}

func TestAHugeUploadIsRefusedByItsHeader(t *testing.T) {
	header := binary.BigEndian.AppendUint64(make([]byte, len(blob.Digest{})), 2<<30)
	stream := must(zstd.NewWriter(nil)).EncodeAll(header, nil)
	if err := open(t, 0).Receive(bytes.NewReader(stream)); !isRefusal(err, refusal.Invalid, "limit of 20 B") {
		t.Errorf("got %v", err)
	}
}

func TestAFullDiskTakesNoUpload(t *testing.T) {
	must(0, open(t, 1).CheckRoom())
	s, snapshot := open(t, math.MaxInt64), scan(t, "a")
	for _, err := range []error{s.CheckRoom(), s.AddSnapshot(snapshot)} {
		if !disk.IsFull(err) || !strings.Contains(err.Error(), "--min-free") {
			t.Errorf("got %v", err)
		}
	}
	if missing := s.Blobs.Missing(snapshot.Blobs()); len(missing) != len(snapshot.Blobs()) {
		t.Errorf("only %v were not stored", missing)
	}
}

func TestADamagedBlobIsExplainedAndAskedForAgain(t *testing.T) {
	discard := func([]byte) error { return nil }
	snapshot, file := scan(t, "a", "b"), blob.Sum([]byte("a"))
	for name, send := range map[string]func(*Store) error{
		"the tree": func(s *Store) error { return s.SendTrees([]blob.Digest{snapshot.Root}, nil, discard) },
		"one file": func(s *Store) error { return s.SendFiles(snapshot.Root, [][]byte{[]byte("a")}, discard) },
	} {
		for _, damage := range []string{"x", "longer", "lost"} {
			s := open(t, 0)
			must(0, s.AddSnapshot(snapshot))
			must(s.Missing(snapshot.Root)) // The store now remembers the tree as complete.
			must(0, s.Blobs.Remove(file))
			if damage != "lost" {
				must(0, os.WriteFile(s.Blobs.Path(file), []byte(damage), 0o600))
			}
			if err := send(s); !isRefusal(err, refusal.Unfit, "build again") {
				t.Errorf("sending %s with damage %q: got %v", name, damage, err)
			}
			if missing := must(s.Missing(snapshot.Root)); !slices.Equal(missing, []blob.Digest{file}) {
				t.Errorf("after sending %s with damage %q, the store asks for %v", name, damage, missing)
			}
			if err := errors.Join(s.AddSnapshot(snapshot), send(s)); err != nil {
				t.Errorf("sending %s after a new upload: %v", name, err)
			}
		}
	}
}
