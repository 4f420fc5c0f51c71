package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"
)

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

// allowedSockets returns the sockets that Options.Mounts names explicitly.
func (s *Sandbox) allowedSockets(v *view) (paths []string) {
	for _, path := range s.Mounts {
		if resolved, ok := v.resolve(path); ok && isSocket(resolved) && !v.files.IsImage() {
			paths = append(paths, resolved)
		}
	}
	return paths
}

// boundPath matches the last column of /proc/net/unix.
var boundPath = regexp.MustCompile(`(?m)^\S+:(?: +\w+){6} (/.*)$`)

// coverSockets hides each visible socket of the host, since a read-only mount does not keep a process from connecting.
func (v *view) coverSockets(allowed []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	seen := map[string]bool{}
	for _, match := range boundPath.FindAllSubmatch(table, -1) {
		path := filepath.Clean(string(match[1]))
		if seen[path] { // Each connection is listed.
			continue
		}
		seen[path] = true
		if v.files.IsImage() {
			v.coverShared(path)
		} else if resolved, ok := v.resolve(path); ok && isSocket(resolved) && unix.Access(resolved, unix.W_OK) == nil && !slices.Contains(allowed, resolved) {
			v.cover(resolved, secretLayer)
		}
	}
}
