package source

import (
	"cmp"
	"math"
	"slices"

	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type timedFile struct {
	path string
	time int64
	// isEdit is false for a file that is only as new as an edit, such as one that was generated from it.
	isEdit bool
}

// editOrder lists the files that are at least as new as the oldest of edits, the oldest first.
// If they are too many, it keeps the edits and then the newest.
func editOrder(snapshot *tree.Snapshot, edits []string) [][]byte {
	oldest, isEdit := int64(math.MaxInt64), map[string]bool{}
	for _, path := range edits {
		if time, sent := snapshot.Time(path); sent {
			oldest, isEdit[path] = min(oldest, time), true
		}
	}
	var files []timedFile
	for path, time := range snapshot.Times() {
		if time >= oldest {
			files = append(files, timedFile{path, time, isEdit[path]})
		}
	}
	if excess := len(files) - kilnv1.MaxEdited; excess > 0 {
		slices.SortStableFunc(files, func(a, b timedFile) int { return cmp.Or(editsLast(a, b), cmp.Compare(a.time, b.time)) })
		files = files[excess:]
	}
	// If two files have the same time, make considers neither out of date. The edit is more likely the source, so it goes first.
	slices.SortStableFunc(files, func(a, b timedFile) int { return cmp.Or(cmp.Compare(a.time, b.time), editsLast(b, a)) })
	var paths [][]byte
	for _, f := range files {
		paths = append(paths, []byte(f.path))
	}
	return paths
}

func editsLast(a, b timedFile) int {
	switch {
	case a.isEdit == b.isEdit:
		return 0
	case a.isEdit:
		return 1
	}
	return -1
}
