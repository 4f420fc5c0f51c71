package tree

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/errtype"
)

const (
	// maxMissing keeps a list of missing blobs within one message.
	maxMissing        = 20_000
	maxRememberedDirs = 200_000
)

// Verifier checks that a store holds whole trees. It remembers the directories that were whole,
// so that checking an edit costs the size of the edit. It is safe for concurrent use.
type Verifier struct {
	store  *blob.Store
	reader *Reader
	limit  Extent

	mu    sync.Mutex
	whole map[blob.Digest]Extent
}

// NewVerifier returns a Verifier that refuses trees past limit.
func NewVerifier(store *blob.Store, reader *Reader, limit Extent) *Verifier {
	return &Verifier{store: store, reader: reader, limit: limit, whole: map[blob.Digest]Extent{}}
}

// Missing returns some of the blobs that the tree lacks; none means that it is whole.
func (v *Verifier) Missing(root blob.Digest) ([]blob.Digest, error) {
	var missing []blob.Digest
	_, err := v.measure(root, 0, &missing)
	return missing, err
}

// Forget clears the cache of whole directories, so that the next check of each tree looks at all its blobs.
func (v *Verifier) Forget() {
	v.mu.Lock()
	defer v.mu.Unlock()
	clear(v.whole)
}

// Discard removes a damaged blob from the store, so that the next tree that needs it asks for it.
func (v *Verifier) Discard(d blob.Digest) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	clear(v.whole)
	return v.store.Remove(d)
}

func (v *Verifier) measure(d blob.Digest, depth int, missing *[]blob.Digest) (Extent, error) {
	v.mu.Lock()
	extent, known := v.whole[d]
	v.mu.Unlock()
	if known || len(*missing) >= maxMissing {
		return extent, nil
	}
	if err := (Extent{Depth: depth}).Check(v.limit); err != nil {
		return extent, err
	}
	if _, present := v.store.Size(d); !present {
		*missing = append(*missing, d)
		return extent, nil
	}
	dir, err := v.reader.Dir(d)
	if errtype.Is[*blob.MismatchError](err) {
		*missing = append(*missing, d)
		return extent, v.Discard(d)
	} else if err != nil {
		return extent, err
	}
	before := len(*missing)
	if extent, err = v.measureEntries(dir, depth, missing); err == nil && len(*missing) == before {
		v.remember(d, extent)
	}
	return extent, err
}

func (v *Verifier) measureEntries(dir Dir, depth int, missing *[]blob.Digest) (Extent, error) {
	total := Extent{Files: int64(len(dir))}
	for _, e := range dir {
		if len(*missing) >= maxMissing {
			break
		}
		switch {
		case e.Kind == Directory:
			inner, err := v.measure(e.Digest, depth+1, missing)
			if err != nil {
				return total, err
			}
			total = Extent{total.Files + inner.Files, total.Bytes + inner.Bytes, max(total.Depth, inner.Depth+1)}
		case e.Kind.IsFile():
			total.Bytes += min(e.Size, v.limit.Bytes+1)
			if size, present := v.store.Size(e.Digest); !present {
				*missing = append(*missing, e.Digest)
			} else if size != e.Size {
				if err := v.discardIfDamaged(e); err != nil {
					return total, err
				}
				*missing = append(*missing, e.Digest)
			}
		}
		if err := total.Check(v.limit); err != nil {
			return total, err
		}
	}
	return total, nil
}

// discardIfDamaged handles a file whose size differs from its entry. If the blob is damaged it is removed; otherwise the
// directory is malformed.
func (v *Verifier) discardIfDamaged(e Entry) error {
	err := blob.Copy(io.Discard, v.store, e.Digest)
	if errtype.Is[*blob.MismatchError](err) {
		return v.Discard(e.Digest)
	}
	return cmp.Or(err, fmt.Errorf("%w: the size of %q is wrong", ErrMalformed, e.Name))
}

func (v *Verifier) remember(d blob.Digest, extent Extent) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.whole) >= maxRememberedDirs {
		clear(v.whole)
	}
	v.whole[d] = extent
}
