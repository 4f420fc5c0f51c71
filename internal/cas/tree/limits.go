package tree

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Extent is how large a tree is, or may be.
type Extent struct {
	Files int64 // entries of every kind
	Bytes int64
	Depth int // directories within directories
}

// DefaultLimit is the largest tree that a coordinator takes, unless it is set otherwise.
var DefaultLimit = Extent{Files: 1_000_000, Bytes: 20 << 30, Depth: 256}

// LimitError says that a tree is too large, and names the limit.
type LimitError struct{ Limit string }

func (e *LimitError) Error() string {
	return fmt.Sprintf("the tree is past the limit of %s; leave out what the build does not need, with a .kilnignore", e.Limit)
}

// Check returns a LimitError if e is past limit.
func (e Extent) Check(limit Extent) error {
	switch {
	case e.Files > limit.Files:
		return &LimitError{humanize.Comma(limit.Files) + " files"}
	case e.Bytes > limit.Bytes:
		return &LimitError{humanize.IBytes(uint64(limit.Bytes))}
	case e.Depth > limit.Depth:
		return &LimitError{fmt.Sprintf("%d directories deep", limit.Depth)}
	}
	return nil
}
