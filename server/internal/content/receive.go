package content

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Receive stores a blob stream.
func (s *Store) Receive(stream io.Reader) error {
	const roomForDirectories = 1 << 30
	err := s.Blobs.Receive(roomCheckingReader{stream, s}, s.limit.Bytes+roomForDirectories)
	if errors.Is(err, blob.ErrTooLarge) {
		return refusal.New(refusal.Invalid, "the upload is past the limit of %s for a tree", humanize.IBytes(uint64(s.limit.Bytes)))
	}
	return err
}

// AddSnapshot stores a tree from the coordinator's own disk. It does nothing for nil.
func (s *Store) AddSnapshot(snapshot *tree.Snapshot) error {
	if snapshot == nil {
		return nil
	}
	stream, w := io.Pipe()
	defer stream.Close()
	go func() { w.CloseWithError(blob.Send(w, snapshot, s.Blobs.Missing(snapshot.Blobs()))) }()
	return s.Receive(stream)
}

// AddBlob stores one blob, and checks it against its digest.
func (s *Store) AddBlob(d blob.Digest, size int64, content io.Reader) error {
	return s.Blobs.Add(d, size, roomCheckingReader{content, s})
}

// AddDir stores a directory's own blob, and returns its digest.
func (s *Store) AddDir(dir tree.Dir) (blob.Digest, error) {
	encoded := dir.Encode()
	digest := blob.Sum(encoded)
	return digest, s.AddBlob(digest, int64(len(encoded)), bytes.NewReader(encoded))
}

// CheckRoom fails when the disk has less than MinFree bytes free. Logs, blobs and builds are then refused,
// which leaves room for the records of running builds, and for pruning.
func (s *Store) CheckRoom() error {
	if free := disk.Free(s.dir); s.minFree > 0 && int64(free) < s.minFree {
		return fmt.Errorf("%s is free, and --min-free is %s: %w", humanize.IBytes(free), humanize.IBytes(uint64(s.minFree)), syscall.ENOSPC)
	}
	return nil
}

// roomCheckingReader ends an upload once CheckRoom fails.
type roomCheckingReader struct {
	io.Reader
	store *Store
}

func (r roomCheckingReader) Read(p []byte) (int, error) {
	if err := r.store.CheckRoom(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
