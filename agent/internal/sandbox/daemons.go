package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/disk"
)

// localDaemons finds the data directories of the coordinators and agents that the agent's user runs on this host,
// because a job could read their tokens. Each is found by a lock that it holds on a file there. It is safe for concurrent use.
type localDaemons struct {
	mu sync.Mutex
	// dirs also keeps the directories of daemons that have stopped.
	dirs []string
}

var lockHolder = regexp.MustCompile(`(?m)^\d+: FLOCK +ADVISORY +WRITE +(\d+) `)

// lockedFiles maps the file that a daemon locks to a second file, which only a data directory has beside it.
var lockedFiles = map[string]string{"kiln.db": "ca.key", "lock": "credential.json"}

func (n *localDaemons) look() {
	locks, _ := os.ReadFile("/proc/locks")
	seen := map[string]bool{}
	for _, match := range lockHolder.FindAllSubmatch(locks, -1) {
		if pid := string(match[1]); !seen[pid] {
			seen[pid] = true
			n.lookInto("/proc/" + pid + "/fd")
		}
	}
}

func (n *localDaemons) lookInto(descriptors string) {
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

func (n *localDaemons) found() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dirs)
}
