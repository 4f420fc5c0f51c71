package layers

import (
	"cmp"
	"os"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/kiln/kiln/internal/disk"
)

// The sandbox has its own content for these. It cannot create a mount point in a read-only root, nor mount on a symlink.
var (
	sandboxDirs  = []string{"dev", "kiln", "proc", "sys", "tmp"}
	sandboxFiles = []string{"group", "hostname", "hosts", "passwd", "resolv.conf"}
)

// AddMountPoints gives an unpacked image the empty directories, and the ordinary files in /etc, that the sandbox mounts on.
func AddMountPoints(root string) error {
	for _, name := range sandboxDirs {
		if err := cmp.Or(disk.RemoveAll(root+"/"+name), os.Mkdir(root+"/"+name, 0o755)); err != nil {
			return err
		}
	}
	etc, err := securejoin.SecureJoin(root, "etc")
	if err != nil || os.MkdirAll(etc, 0o755) != nil {
		return invalidf("its /etc is not a directory")
	}
	for _, name := range sandboxFiles {
		if stat, _ := disk.Lstat(etc + "/" + name); stat.IsRegular() {
			continue
		} else if err := cmp.Or(disk.RemoveAll(etc+"/"+name), os.WriteFile(etc+"/"+name, nil, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
