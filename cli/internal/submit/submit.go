// Package submit sends trees to the farm: once, with the trees that they use, on each save, or for each step of a bisection.
package submit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/text/prose"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A Submitter sends the builds of one command, and follows them.
type Submitter struct {
	*follow.Follower
	// checkout is the tree as it was last sent.
	checkout *source.Checkout
}

// New returns a Submitter that has sent nothing yet.
func New(a *app.App) *Submitter { return &Submitter{Follower: follow.New(a)} }

// A Project is a tree to build.
type Project struct {
	// dir is the user's directory, and files is the directory that is sent. They differ when a commit is built.
	dir, files string
	take       func(context.Context) (*source.Checkout, error)
	limits     *kilnv1.Limits
}

// workingTree is dir as it is on disk, each time that it is taken.
func workingTree(dir string, limits *kilnv1.Limits) Project {
	return Project{dir, dir, func(ctx context.Context) (*source.Checkout, error) {
		dirs, err := home.Find()
		if err != nil {
			return nil, err
		}
		return source.Take(ctx, dir, filepath.Join(dirs.Cache, "trees"), treeLimit(limits))
	}, limits}
}

// submit sends a project, and calls offer to queue its build. remembered waits until the cache that speeds up the next build is saved.
func (s *Submitter) submit(ctx context.Context, offer client.Offer, request *kilnv1.SubmitBuildRequest, p Project) (build *kilnv1.Build, remembered func(), err error) {
	meter := follow.NewTransferMeter(s.Status)
	if err := s.sendImageFiles(ctx, request, p, meter); err != nil {
		return nil, nil, err
	}
	const snapshots = 5
	for range snapshots {
		checkout, err := p.take(ctx)
		if err == nil {
			build, err = s.Farm.Submit(ctx, offer, request, checkout, meter.Update)
		}
		meter.Clear()
		switch {
		case errtype.Is[*blob.MismatchError](err): // A file was saved meanwhile.
			continue
		case errors.Is(err, syscall.ENAMETOOLONG):
			return nil, nil, &tree.LimitError{Limit: fmt.Sprintf("%d directories deep, or of 4,096 bytes in a path", p.limits.GetTreeDepth())}
		case errors.Is(err, fs.ErrPermission):
			return nil, nil, exit.Usagef("%w; make it readable, or name it in .kilnignore", err)
		case err != nil:
			return nil, nil, err
		}
		s.describeCheckout(build, checkout, meter.Sent())
		s.checkout = checkout
		if checkout.History == nil && len(checkout.Repositories) > 0 {
			go s.Farm.OfferToSendHistory(ctx, build.GetId(), packerOf(checkout, p.limits))
		}
		var saving sync.WaitGroup
		saving.Go(func() { _ = checkout.Remember() }) // Without it, the next build only reads more.
		return build, saving.Wait, nil
	}
	return nil, nil, errors.New("files keep changing while the tree is sent; stop what writes them, or name them in .kilnignore")
}

func (s *Submitter) describeCheckout(build *kilnv1.Build, checkout *source.Checkout, sent int64) {
	if files := checkout.NewlyUntracked; len(files) > 0 {
		s.Status.Linef("Sent %s that git does not track: %s", english.Plural(len(files), "new file", ""), FirstFew(files))
	}
	if files := checkout.Withheld; len(files) > 0 {
		s.Status.Linef("Withheld, as secrets that git does not track: %s. A line !NAME in .kilnignore sends one.", FirstFew(files))
	}
	upload := "nothing to send"
	if sent > 0 {
		upload = "sent " + humanize.IBytes(uint64(sent))
	}
	s.Status.Linef("Build %d of %s: %s, %s.", build.GetId(), build.GetRecipeName(), english.Plural(len(build.GetJobs()), "job", ""), upload)
}

// FirstFew names the first ten files, on one line.
func FirstFew(files []string) string { return term.OneLine(prose.FirstFew(files, 10, ", "), false) }

func treeLimit(limits *kilnv1.Limits) tree.Extent {
	return tree.Extent{Files: limits.GetTreeFiles(), Bytes: limits.GetTreeBytes(), Depth: int(limits.GetTreeDepth())}
}

// packerOf returns the history packer for a build that this command has submitted.
func packerOf(checkout *source.Checkout, limits *kilnv1.Limits) client.Packer {
	return func(ctx context.Context, _ []*kilnv1.Repository) (*tree.Snapshot, error) {
		return checkout.PackHistory(ctx, treeLimit(limits))
	}
}
