package revision

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/git"
)

// measure adds a commit's files to what has been written, and stops reading as soon as that is past WriteLimit.
func (e *Exporter) measure(ctx context.Context, gitDir, commit string) error {
	if e.WriteLimit == nil {
		return nil
	}
	listing, w := io.Pipe()
	listed := make(chan error)
	go func() {
		err := git.At(gitDir).Pipe(ctx, nil, w, "ls-tree", "-r", "-t", "-l", "--full-tree", commit)
		_ = w.Close()
		listed <- err
	}()
	err := e.count(listing)
	_ = listing.Close() // This stops git if it is still writing.
	return cmp.Or(err, <-listed)
}

func (e *Exporter) count(listing io.Reader) error {
	lines := bufio.NewScanner(listing)
	for lines.Scan() {
		facts, path, _ := strings.Cut(lines.Text(), "\t")
		size, _ := strconv.ParseInt(facts[strings.LastIndex(facts, " ")+1:], 10, 64) // A directory has a dash.
		e.written = tree.Extent{Files: e.written.Files + 1, Bytes: e.written.Bytes + size, Depth: strings.Count(path, "/")}
		if past, ok := errors.AsType[*tree.LimitError](e.written.Check(*e.WriteLimit)); ok {
			return fmt.Errorf("the commit is past the coordinator's limit of %s; its admin can raise that", past.Limit)
		}
	}
	return lines.Err()
}
