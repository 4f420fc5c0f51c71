// Package content holds the coordinator's trees: sources, git histories and the outputs of jobs. It receives, verifies and sends them.
package content

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Store is safe for concurrent use.
type Store struct {
	// Blobs is for callers that need single files, and no tree.
	Blobs *blob.Store

	dir      string
	limit    tree.Extent
	minFree  int64
	log      *zap.Logger
	trees    *tree.Reader
	verifier *tree.Verifier
	// sweep is held for reading from when a tree is verified until a stored record names it.
	sweep sync.RWMutex
}

// New returns the store of the coordinator whose data is in dir. It takes no content while the disk has less than minFree bytes free.
func New(blobs *blob.Store, dir string, limits *kilnv1.Limits, minFree int64, log *zap.Logger) *Store {
	s := &Store{Blobs: blobs, dir: dir, minFree: minFree, log: log, trees: tree.NewReader(blobs),
		limit: tree.Extent{Files: limits.GetTreeFiles(), Bytes: limits.GetTreeBytes(), Depth: int(limits.GetTreeDepth())}}
	s.trees.MaxEntries = s.limit.Files
	s.verifier = tree.NewVerifier(blobs, s.trees, s.limit)
	return s
}

// Limit is how large a tree may be.
func (s *Store) Limit() tree.Extent { return s.limit }

// MinFree is the free disk space below which CheckRoom fails.
func (s *Store) MinFree() int64 { return s.minFree }

// Missing returns some of the blobs that the first incomplete tree lacks, or none if all trees are complete.
func (s *Store) Missing(roots ...blob.Digest) ([]blob.Digest, error) {
	for _, root := range roots {
		if missing, err := s.verifier.Missing(root); err != nil || len(missing) > 0 {
			return missing, err
		}
	}
	return nil, nil
}

// Dir returns the entries of a directory.
func (s *Store) Dir(d blob.Digest) (tree.Dir, error) { return s.trees.Dir(d) }

// Lookup returns the entry at a path of a tree, or the zero Entry. The path "" is the tree itself.
func (s *Store) Lookup(root blob.Digest, path string) (tree.Entry, error) {
	if path == "" {
		return tree.Entry{Kind: tree.Directory, Digest: root}, nil
	}
	return s.trees.Lookup(root, path)
}

// Discard removes a damaged blob, so that it is fetched again.
func (s *Store) Discard(d blob.Digest) error {
	defer s.verifier.Forget()
	return s.Blobs.Remove(d)
}

// HoldSweep keeps retention from removing blobs until release is called.
// Call it before Missing, and release it once a stored record names the tree.
func (s *Store) HoldSweep() (release func()) {
	s.sweep.RLock()
	return s.sweep.RUnlock
}

// BeginSweep waits for the callers of HoldSweep, and ends the blob leases that are older than leaseTime.
// Later callers must ask the blob store again, which leases what they ask for.
func (s *Store) BeginSweep(leaseTime time.Duration) {
	s.sweep.Lock()
	defer s.sweep.Unlock()
	s.verifier.Forget()
	s.Blobs.EndLeases(leaseTime)
}

// ParseRoots leaves out the fields that name no tree.
func ParseRoots(fields ...[]byte) ([]blob.Digest, error) {
	return blob.ParseAll(slices.DeleteFunc(fields, func(field []byte) bool { return len(field) == 0 }))
}

// ReadRecord returns the defines and warnings in a result's record tree, or nil if it has none.
func (s *Store) ReadRecord(recordTree []byte) (*kilnv1.Record, error) {
	const largest = 64 << 20
	data, err := s.readFile(recordTree, kilnv1.RecordFile, largest)
	if data == nil {
		return nil, err
	}
	record := &kilnv1.Record{}
	return record, proto.Unmarshal(data, record)
}

const largestTests = 1 << 30

// ReadTests returns the tests in a result's record tree.
func (s *Store) ReadTests(recordTree []byte) ([]*kilnv1.TestResult, error) {
	data, err := s.readFile(recordTree, kilnv1.TestsFile, largestTests)
	results := &kilnv1.TestResults{}
	err = cmp.Or(err, proto.Unmarshal(data, results))
	return results.GetTests(), err
}

// FindTest returns one of the tests in a result's record tree, or nil. It decodes only those whose bytes hold the name.
func (s *Store) FindTest(recordTree []byte, name string) (found *kilnv1.TestResult, _ error) {
	data, err := s.readFile(recordTree, kilnv1.TestsFile, largestTests)
	for wanted := []byte(name); len(data) > 0 && err == nil; {
		_, _, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		if one := (&kilnv1.TestResults{}); bytes.Contains(data[:size], wanted) {
			if err = proto.Unmarshal(data[:size], one); len(one.GetTests()) == 1 && one.GetTests()[0].GetName() == name {
				return one.GetTests()[0], err
			}
		}
		data = data[size:]
	}
	return found, err
}

// readFile returns nil for a file that the tree lacks, or that is larger than largest.
func (s *Store) readFile(recordTree []byte, name string, largest int64) ([]byte, error) {
	root, _ := blob.Parse(recordTree) // None is the zero digest, an empty tree.
	entry, err := s.trees.Lookup(root, name)
	if err != nil || !entry.Kind.IsFile() || entry.Size > largest {
		return nil, err
	}
	var data bytes.Buffer
	if err := blob.Copy(&data, s.Blobs, entry.Digest); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}
