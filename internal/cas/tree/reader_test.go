package tree

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kiln/kiln/internal/cas/blob"
)

func TestADirectoryPastTheLimitIsNotDecoded(t *testing.T) {
	var dir Dir
	for i := range 100 {
		dir = append(dir, Entry{Name: fmt.Sprintf("%03d", i), Kind: Symlink, Target: "t"})
	}
	digest := blob.Sum(dir.Encode())
	for limit, refused := range map[int64]bool{99: true, 100: false} {
		reader := NewReader(&Snapshot{dirs: map[blob.Digest][]byte{digest: dir.Encode()}})
		reader.MaxEntries = limit
		_, err := reader.Dir(digest)
		if _, pastLimit := errors.AsType[*LimitError](err); pastLimit != refused || !refused && err != nil {
			t.Errorf("with a limit of %d: got %v", limit, err)
		}
	}
}
