package source

import (
	"bytes"
	"os"
	"path"
	"slices"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/relocate"
)

// withoutDownloads leaves out what `kiln get` has put into the tree.
func withoutDownloads(top string, files []listed) []listed {
	var downloads []string
	for _, f := range files {
		if dir := tree.Parent(f.path); !f.tracked && dir != "" && path.Base(f.path) == relocate.EnvFile {
			if stat, _ := disk.Lstat(top + "/" + f.path); stat.IsRegular() {
				if script, _ := os.ReadFile(top + "/" + f.path); bytes.HasPrefix(script, []byte(relocate.EnvHeader)) {
					downloads = append(downloads, dir)
				}
			}
		}
	}
	return slices.DeleteFunc(files, func(f listed) bool {
		return !f.tracked && slices.ContainsFunc(downloads, func(dir string) bool { return disk.Within(f.path, dir) })
	})
}
