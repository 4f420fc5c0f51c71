package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/disk"
)

// neighbours finds the data directories of the coordinators and agents that the agent's user runs on this host. A job could
// read their tokens. Each holds a lock on a file there, by which it is found. It is safe for concurrent use.
type neighbours struct {
	mu sync.Mutex
	// dirs keeps those of daemons that have stopped since.
	dirs []string
}

var lockHolder = regexp.MustCompile(`(?m)^\d+: FLOCK +ADVISORY +WRITE +(\d+) `)

// lockedFiles has, for the file that a daemon locks, another that only its data directory has beside it.
var lockedFiles = map[string]string{"kiln.db": "ca.key", "lock": "credential.json"}

func (n *neighbours) look() {
	locks, _ := os.ReadFile("/proc/locks")
	seen := map[string]bool{}
	for _, match := range lockHolder.FindAllSubmatch(locks, -1) {
		if pid := string(match[1]); !seen[pid] {
			seen[pid] = true
			n.lookInto("/proc/" + pid + "/fd")
		}
	}
}

func (n *neighbours) lookInto(descriptors string) {
	entries, _ := os.ReadDir(descriptors) // Another user's cannot be read, and nor can that user's data.
	for _, entry := range entries {
		path, _ := os.Readlink(descriptors + "/" + entry.Name())
		if beside, dir := lockedFiles[filepath.Base(path)], filepath.Dir(path); beside != "" && disk.Exists(dir+"/"+beside) {
			n.mu.Lock()
			if !slices.Contains(n.dirs, dir) {
				n.dirs = append(n.dirs, dir)
			}
			n.mu.Unlock()
		}
	}
}

func (n *neighbours) found() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dirs)
}
