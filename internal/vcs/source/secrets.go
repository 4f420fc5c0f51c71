package source

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/buildinfo"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/secrets"
)

// secretFinder finds the untracked files that hold secrets. It caches which files hold none, since outside git every file is
// untracked.
type secretFinder struct {
	cacheFile string
	inGit     bool
	// harmless has a stamp of each file that was found to hold none.
	harmless []byte
	changed  bool
}

// sourceExtensions are those of most files of a tarball. Outside git, they are not worth opening.
var sourceExtensions = []string{".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".f", ".f90", ".F90", ".am", ".in", ".m4"}

const stampSize = 16

// find returns the paths of the members that hold secrets.
func (f *secretFinder) find(members []tree.Member) (found []string) {
	if len(members) == 0 {
		return nil
	}
	cached, _ := os.ReadFile(f.cacheFile) // Without it, all are read.
	known := map[string]bool{}
	for stamp := range slices.Chunk(cached, stampSize) {
		known[string(stamp)] = true
	}
	isSecret, stamps := make([]bool, len(members)), make([]string, len(members))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, member := range members {
		if secrets.HasSecretName(member.Path) || f.inGit || !slices.Contains(sourceExtensions, path.Ext(member.Path)) {
			group.Go(func() error {
				isSecret[i], stamps[i] = examine(member, known)
				return nil
			})
		}
	}
	_ = group.Wait()
	for i, member := range members {
		f.harmless = append(f.harmless, stamps[i]...)
		if isSecret[i] {
			found = append(found, member.Path)
		}
	}
	f.changed = !slices.Equal(f.harmless, cached)
	return found
}

// examine reports whether a file holds a secret. For a harmless file it returns a stamp to cache, unless the file is so new
// that another change might keep its times.
func examine(member tree.Member, known map[string]bool) (isSecret bool, stamp string) {
	const coarsestClock = 2 * time.Second
	stat, err := disk.Lstat(member.OnDisk)
	if err != nil || !stat.IsRegular() { // The scan reports an error.
		return false, ""
	}
	digest := blob.Sum(fmt.Append(nil, buildinfo.Version(), member.Path, stat)) // Another version may have more rules.
	stamp = string(digest[:stampSize])
	switch {
	case known[stamp]:
	case secrets.HasSecretName(member.Path), secrets.InFile(member.OnDisk):
		return true, ""
	case time.Since(time.Unix(0, stat.Ctime)) < coarsestClock:
		return false, ""
	}
	return false, stamp
}

func (f *secretFinder) save() error {
	if !f.changed {
		return nil
	}
	return os.WriteFile(f.cacheFile, f.harmless, 0o600)
}
