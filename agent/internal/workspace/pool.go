// Package workspace turns a tree into a directory to build in, and keeps it for the next build.
//
// The outputs of each step are layered over the source tree.
// A workspace can show the tree with any set of outputs and hide the others, so that a step which runs again finds
// only what it would find in a clean build.
package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/wake"
)

// Pool is a node's kept workspaces. It is safe for concurrent use.
type Pool struct {
	dir   string
	blobs *blob.Store
	trees *tree.Reader
	// boot identifies this run of the kernel. Nothing in a workspace is synced, so none is trusted after a restart.
	boot     string
	released wake.Signal

	mu   sync.Mutex
	held map[string]*Workspace
}

// OpenPool opens the workspaces in dir, whose trees are in blobs.
func OpenPool(dir string, blobs *blob.Store, trees *tree.Reader) (*Pool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return &Pool{dir: dir, blobs: blobs, trees: trees, boot: string(boot), held: map[string]*Workspace{}}, nil
}

// Keys lists the keys that have a workspace.
func (p *Pool) Keys() []string {
	var keys []string
	for _, kept := range p.List() {
		keys = append(keys, kept.Key)
	}
	return slices.Compact(keys)
}
