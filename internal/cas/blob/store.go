package blob

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/kiln/kiln/internal/disk"
)

// ErrTooLarge is returned for a blob stream that holds more than it may.
var ErrTooLarge = errors.New("the blob stream is too large")

// Durability says whether a store's blobs must survive a power cut.
type Durability bool

const (
	// Durable stores sync a blob to disk before they report that they have it.
	Durable Durability = true
	// Cache stores never sync: a damaged blob is noticed on use, and fetched again.
	Cache Durability = false
)

// Store keeps blobs as files. One process uses it at a time.
type Store struct {
	dir        string
	durability Durability
	// publishing is held while blobs are renamed or swept, so that Size never sees a blob that is not yet on disk or is about to be
	// removed.
	publishing sync.RWMutex
	leases     leases
}

// OpenStore opens or creates a store, and drops what interrupted uploads left.
func OpenStore(dir string, durability Durability) (*Store, error) {
	s := ReadStore(dir)
	s.durability = durability
	if err := os.RemoveAll(s.incomingDir()); err != nil {
		return nil, err
	}
	return s, os.MkdirAll(s.incomingDir(), 0o700)
}

// ReadStore opens a store for reading, and changes nothing on disk.
func ReadStore(dir string) *Store {
	return &Store{dir: dir, leases: leases{renewedAt: map[[8]byte]int64{}, uploads: map[*time.Time]bool{}}}
}

func (s *Store) incomingDir() string { return filepath.Join(s.dir, "incoming") }

// Path returns the file that holds a blob.
func (s *Store) Path(d Digest) string {
	name := d.String()
	return s.dir + "/" + name[:2] + "/" + name[2:]
}

// Size returns a blob's size, and whether the store has it. It renews the blob's lease, which protects the blob from Sweep.
func (s *Store) Size(d Digest) (int64, bool) {
	s.publishing.RLock()
	defer s.publishing.RUnlock()
	info, err := os.Stat(s.Path(d))
	if err != nil {
		return 0, false
	}
	s.leases.renew(d)
	return info.Size(), true
}

// Missing returns those of digests that the store lacks.
func (s *Store) Missing(digests []Digest) []Digest {
	var missing []Digest
	for _, d := range digests {
		if _, ok := s.Size(d); !ok {
			missing = append(missing, d)
		}
	}
	return missing
}

// Open implements Source.
func (s *Store) Open(d Digest) (io.ReadCloser, int64, error) {
	return OpenFile(s.Path(d))
}

// OpenFile opens a file for a Source to hand out.
func OpenFile(path string) (io.ReadCloser, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// Remove drops a blob, such as one that turned out damaged.
func (s *Store) Remove(d Digest) error { return os.Remove(s.Path(d)) }

// Receive stores a blob stream of at most limit bytes, and checks each digest. After an error it keeps the blobs that arrived
// whole, so that a retry sends less, unless the disk is full.
func (s *Store) Receive(r io.Reader, limit int64) error {
	defer s.KeepLeases()()
	var batch []incoming
	ahead := newFlusher(s)
	err := readStream(r, func(h header, content io.Reader) error {
		limit -= h.Size
		if limit < 0 {
			return ErrTooLarge
		}
		path, err := s.writeIncoming(h, content)
		if err == nil {
			batch = append(batch, incoming{h.Digest, path})
			ahead.add(path, h.Size)
		}
		return err
	})
	publishErr := ahead.wait()
	if disk.IsFull(err) {
		publishErr = err
	} else if publishErr == nil {
		publishErr = s.publish(batch)
	}
	if publishErr != nil {
		for _, blob := range batch {
			_ = os.Remove(blob.path) // Those that were renamed are gone already.
		}
		return fmt.Errorf("storing blobs: %w", publishErr)
	}
	return err
}

type incoming struct {
	digest Digest
	path   string
}

func (s *Store) writeIncoming(h header, content io.Reader) (string, error) {
	file, err := os.CreateTemp(s.incomingDir(), "")
	if err != nil {
		return "", err
	}
	if err := errors.Join(copyChecked(file, content, h.Digest, h.Size), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// publish moves a batch of blobs to their final names. It syncs their content first, and the directories afterwards.
func (s *Store) publish(batch []incoming) error {
	paths := make([]string, len(batch))
	for i, blob := range batch {
		paths[i] = blob.path
	}
	if err := s.sync(paths); err != nil {
		return err
	}
	s.publishing.Lock()
	defer s.publishing.Unlock()
	var changed []string
	made := map[byte]bool{}
	for _, blob := range batch {
		s.leases.renew(blob.digest)
		path := s.Path(blob.digest)
		if !made[blob.digest[0]] {
			made[blob.digest[0]] = true
			changed = append(changed, filepath.Dir(path))
			if os.Mkdir(filepath.Dir(path), 0o700) == nil {
				changed = append(changed, s.dir)
			}
		}
		if err := syscall.Rename(blob.path, path); err != nil { // os.Rename would look at the new name first.
			return &os.LinkError{Op: "rename", Old: blob.path, New: path, Err: err}
		}
	}
	return s.sync(changed)
}

func (s *Store) sync(paths []string) error {
	if s.durability == Cache {
		return nil
	}
	return disk.Sync(paths...)
}
