package source

import (
	"bytes"
	"fmt"
	"path"
	"slices"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

// LargestLFSPointer is the size limit of a Git LFS pointer file.
const LargestLFSPointer = 1024

// IsLFSPointer reports whether a file stands for content that Git LFS has not fetched.
func IsLFSPointer(onDisk string) bool {
	text, _ := disk.ReadSmall(onDisk, LargestLFSPointer)
	return bytes.HasPrefix(text, []byte("version https://git-lfs.github.com/spec/"))
}

// refuseLFSPointers returns an error if a member is a Git LFS pointer. It looks only if a .gitattributes names Git LFS.
func refuseLFSPointers(members []tree.Member) error {
	if !slices.ContainsFunc(members, namesLFS) {
		return nil
	}
	if i := slices.IndexFunc(members, func(m tree.Member) bool { return IsLFSPointer(m.OnDisk) }); i >= 0 {
		return &UnfitError{fmt.Sprintf("%.200q is only a pointer of Git LFS; run 'git lfs pull', or if the build does not need the file, name it in %s", members[i].Path, kilnIgnore)}
	}
	return nil
}

func namesLFS(m tree.Member) bool {
	const largest = 16 << 20
	if path.Base(m.Path) != ".gitattributes" {
		return false
	}
	text, _ := disk.ReadSmall(m.OnDisk, largest)
	return bytes.Contains(text, []byte("filter=lfs"))
}
