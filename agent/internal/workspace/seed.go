package workspace

import (
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// hasNearlyAll reports whether one tree has nearly all the files of another.
// Only then may its owner start from the other's workspace.
// A build's outputs reveal its source, which may be private, and anyone can give a recipe the same name as a guard's.
func hasNearlyAll(trees *tree.Reader, own, other blob.Digest) bool {
	has := map[blob.Digest]bool{}
	ownErr := trees.Walk(own, func(_ string, e tree.Entry) error {
		has[e.Digest] = true
		return nil
	})
	var files, lacking int
	otherErr := trees.Walk(other, func(_ string, e tree.Entry) error {
		if e.Kind.IsFile() && e.Size > 0 {
			files++
			if !has[e.Digest] {
				lacking++
			}
		}
		return nil
	})
	return ownErr == nil && otherErr == nil && lacking <= min(files/2, max(2, files/10))
}
