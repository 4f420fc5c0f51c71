package tree

import (
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
)

// Change is a path at which two trees differ. An added path has the zero Entry as Old, a removed one as New.
type Change struct {
	Path     string
	Old, New Entry
}

// Diff compares two trees, at a cost that follows the size of their difference.
// A directory that only one of them has is one change.
func (r *Reader) Diff(from, to blob.Digest) ([]Change, error) {
	return r.diff(nil, "", from, to)
}

func (r *Reader) diff(changes []Change, parent string, from, to blob.Digest) ([]Change, error) {
	if from == to {
		return changes, nil
	}
	before, err := r.Dir(from)
	if err != nil {
		return nil, err
	}
	after, err := r.Dir(to)
	if err != nil {
		return nil, err
	}
	for _, old := range before {
		if after.Find(old.Name).Kind == 0 {
			changes = append(changes, Change{Path: Join(parent, old.Name), Old: old})
		}
	}
	for _, e := range after {
		switch old := before.Find(e.Name); {
		case old == e:
		case old.Kind == Directory && e.Kind == Directory:
			if changes, err = r.diff(changes, Join(parent, e.Name), old.Digest, e.Digest); err != nil {
				return nil, err
			}
		default:
			changes = append(changes, Change{Join(parent, e.Name), old, e})
		}
	}
	return changes, nil
}

// Blobs lists the blobs of a tree, each directory after its content. It leaves out the blobs that one of the trees in have
// holds at the same path. A tree in have that cannot be read counts as empty.
func (r *Reader) Blobs(root blob.Digest, have ...blob.Digest) ([]blob.Digest, error) {
	list := blobList{reader: r, listed: map[blob.Digest]bool{}, walked: map[blob.Digest]bool{}}
	err := list.addDir(root, have)
	return list.digests, err
}

type blobList struct {
	reader         *Reader
	listed, walked map[blob.Digest]bool
	digests        []blob.Digest
}

func (l *blobList) add(d blob.Digest) {
	if !l.listed[d] {
		l.listed[d] = true
		l.digests = append(l.digests, d)
	}
}

func (l *blobList) addDir(d blob.Digest, have []blob.Digest) error {
	if d.IsZero() || l.walked[d] || slices.Contains(have, d) {
		return nil
	}
	l.walked[d] = true
	dir, err := l.reader.Dir(d)
	if err != nil {
		return err
	}
	held := make([]Dir, len(have))
	for i, other := range have {
		held[i], _ = l.reader.Dir(other)
	}
	for _, e := range dir {
		var peers []blob.Digest
		for _, other := range held {
			if peer := other.Find(e.Name); peer.Kind == e.Kind {
				peers = append(peers, peer.Digest)
			}
		}
		if e.Kind == Directory {
			if err := l.addDir(e.Digest, peers); err != nil {
				return err
			}
		} else if e.Kind.IsFile() && !slices.Contains(peers, e.Digest) {
			l.add(e.Digest)
		}
	}
	l.add(d)
	return nil
}
