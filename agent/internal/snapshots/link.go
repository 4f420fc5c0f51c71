package snapshots

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/disk"
)

// linker provides a workspace's files from an earlier copy of it. It is safe for concurrent use.
type linker struct {
	earlier  string
	manifest manifest

	mu       sync.Mutex
	realDirs map[string]bool
}

// link creates the path to as a hard link into the earlier copy, if the file at from is unchanged. It reports whether it did.
func (l *linker) link(from, to string) bool {
	path := strings.TrimPrefix(from, l.manifest.Origin)
	now, _ := disk.Lstat(from)
	if now.Ctime >= l.manifest.CopiedAt || !l.isRealDir(filepath.Dir(path)) {
		return false
	}
	// A directory may have been renamed, which leaves the ctimes of its files.
	then, err := disk.Lstat(l.earlier + path)
	return err == nil && now.Mtime == then.Mtime && now.Size == then.Size && now.Mode == then.Mode && os.Link(l.earlier+path, to) == nil
}

func (l *linker) isRealDir(dir string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.realDirs[dir]; !known {
		l.realDirs[dir] = workspace.IsRealDir(l.earlier, dir)
	}
	return l.realDirs[dir]
}
