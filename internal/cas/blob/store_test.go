package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"
)

type memory map[Digest][]byte

func (m memory) Open(d Digest) (io.ReadCloser, int64, error) {
	return io.NopCloser(bytes.NewReader(m[d])), int64(len(m[d])), nil
}

func streamOf(t *testing.T, count int) (*bytes.Buffer, []Digest) {
	t.Helper()
	blobs, stream := memory{}, new(bytes.Buffer)
	var digests []Digest
	for i := range count {
		content := bytes.Repeat(fmt.Append(nil, i), i)
		blobs[Sum(content)], digests = content, append(digests, Sum(content))
	}
	if err := Send(stream, blobs, digests); err != nil {
		t.Fatal(err)
	}
	return stream, digests
}

func openStore(t *testing.T) *Store {
	t.Helper()
	store, err := OpenStore(t.TempDir(), Durable)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(store.incomingDir()); len(left) > 0 {
			t.Errorf("%d temporary files are left", len(left))
		}
	})
	return store
}

func TestBlobsArriveWhole(t *testing.T) {
	for _, count := range []int{0, 3, 100} {
		store := openStore(t)
		stream, digests := streamOf(t, count)
		if err := store.Receive(stream, 1<<20); err != nil {
			t.Fatal(err)
		}
		for _, d := range digests {
			if err := Copy(io.Discard, store, d); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestWrongContentIsRefusedAndWhatCameBeforeIsKept(t *testing.T) {
	stream, digests := streamOf(t, 3)
	decoder, _ := zstd.NewReader(stream)
	defer decoder.Close()
	records, _ := io.ReadAll(decoder)
	records[len(records)-1] ^= 1
	store := openStore(t)
	err := store.Receive(bytes.NewReader(zstd.EncodeTo(nil, records)), 1<<20)
	if mismatch, ok := errors.AsType[*MismatchError](err); !ok || mismatch.Digest != digests[2] {
		t.Fatalf("got %v", err)
	}
	if missing := store.Missing(digests); len(missing) != 1 || missing[0] != digests[2] {
		t.Errorf("missing: %v", missing)
	}
}

func TestStreamPastItsLimit(t *testing.T) {
	stream, _ := streamOf(t, 10)
	if err := openStore(t).Receive(stream, 20); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestSenderNoticesChangedContent(t *testing.T) {
	d := Sum([]byte("old"))
	if _, ok := errors.AsType[*MismatchError](Send(io.Discard, memory{d: []byte("new")}, []Digest{d})); !ok {
		t.Error("changed content was sent")
	}
}

func TestALongStreamIsSyncedInParts(t *testing.T) {
	blobs, stream := memory{}, new(bytes.Buffer)
	var digests []Digest
	for i := range 5 {
		content := bytes.Repeat([]byte{byte(i)}, minSyncBytes/2)
		blobs[Sum(content)], digests = content, append(digests, Sum(content))
	}
	store := openStore(t)
	if err := errors.Join(Quick.Send(stream, blobs, digests), store.Receive(stream, 3*minSyncBytes)); err != nil {
		t.Fatal(err)
	}
	if missing := store.Missing(digests); len(missing) > 0 {
		t.Errorf("missing %v", missing)
	}
}
