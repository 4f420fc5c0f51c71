package content

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/transport"
	"github.com/kiln/kiln/server/internal/refusal"
)

// SendTrees sends the blobs of roots, except those that the receiver holds as part of the trees in have.
func (s *Store) SendTrees(roots, have []blob.Digest, send func([]byte) error) (err error) {
	var digests []blob.Digest
	for i := 0; i < len(roots) && err == nil; i++ {
		var more []blob.Digest
		more, err = s.trees.Blobs(roots[i], have...)
		digests = append(digests, more...)
	}
	if err == nil {
		err = transport.SendBlobs(send, s.Blobs, digests)
	}
	return s.explainDamage(err, digests)
}

// SendFiles sends the blobs of some of a tree's files. With no paths, it sends those of all the tree's directories.
func (s *Store) SendFiles(root blob.Digest, paths [][]byte, send func([]byte) error) (err error) {
	wanted := map[blob.Digest]bool{}
	if len(paths) == 0 {
		err = s.addDirectories(wanted, root)
	} else {
		err = s.addFiles(wanted, root, paths)
	}
	digests := slices.Collect(maps.Keys(wanted))
	if err == nil {
		err = transport.SendBlobs(send, s.Blobs, digests)
	}
	return s.explainDamage(err, digests)
}

func (s *Store) addDirectories(wanted map[blob.Digest]bool, root blob.Digest) error {
	wanted[root] = true
	return s.trees.Walk(root, func(_ string, entry tree.Entry) error {
		if entry.Kind != tree.Directory {
			return nil
		} else if wanted[entry.Digest] {
			return fs.SkipDir
		}
		wanted[entry.Digest] = true
		return nil
	})
}

func (s *Store) addFiles(wanted map[blob.Digest]bool, root blob.Digest, paths [][]byte) error {
	for _, path := range paths {
		entry, err := s.trees.Lookup(root, string(path))
		if err != nil {
			return err
		} else if !entry.Kind.IsFile() {
			return refusal.New(refusal.NotFound, "the job installed no file %.200q", path)
		}
		wanted[entry.Digest] = true
	}
	return nil
}

// explainDamage explains an error that means a blob is damaged or missing. It returns other errors unchanged.
func (s *Store) explainDamage(err error, digests []blob.Digest) error {
	if damaged, ok := errors.AsType[*blob.MismatchError](err); ok {
		s.discardDamaged(append(digests, damaged.Digest))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.verifier.Forget()
	return refusal.New(refusal.Unfit, "a file was damaged on the coordinator's disk; build again, which sends it anew")
}

// discardDamaged removes the damaged blobs among suspects, so that the next client sends them again.
func (s *Store) discardDamaged(suspects []blob.Digest) {
	for _, d := range suspects {
		if errtype.Is[*blob.MismatchError](blob.Copy(io.Discard, s.Blobs, d)) {
			s.log.Error("damaged blob discarded", zap.Stringer("blob", d), zap.Error(s.Blobs.Remove(d)))
		}
	}
}
