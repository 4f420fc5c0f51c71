package localfarm

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// Locate returns the farm for a state directory. If that is on a network file system, as
// homes are in a cluster, the farm is in /var/tmp: bbolt is not safe there, and each host needs its own.
func Locate(stateDir string) (Farm, error) {
	if disk.NetworkFileSystem(stateDir) == "" {
		return Farm{filepath.Join(stateDir, "local")}, nil
	}
	dir := fmt.Sprintf("/var/tmp/kiln-%d-%.8s", os.Getuid(), blob.Sum([]byte(stateDir)))
	_ = os.Mkdir(dir, 0o700) // Whoever made it, it is checked.
	var stat syscall.Stat_t
	if err := syscall.Lstat(dir, &stat); err != nil || int(stat.Uid) != os.Getuid() || stat.Mode != syscall.S_IFDIR|0o700 {
		return Farm{}, fmt.Errorf("%s is not a private directory of yours; set KILN_HOME to a directory on a local disk", dir)
	}
	return Farm{dir}, nil
}
