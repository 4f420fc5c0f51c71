package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/text/prose"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A project is a tree to build.
type project struct {
	// dir is where the user has it, and files where what is to be sent lies. For a commit they differ.
	dir, files string
	take       func(context.Context) (*source.Checkout, error)
	limits     *kilnv1.Limits
}

// workingTree is dir as it is on disk, each time that it is taken.
func workingTree(dir string, limits *kilnv1.Limits) project {
	return project{dir, dir, func(ctx context.Context) (*source.Checkout, error) {
		dirs, err := home.Find()
		if err != nil {
			return nil, err
		}
		return source.Take(ctx, dir, filepath.Join(dirs.Cache, "trees"), treeLimit(limits))
	}, limits}
}

// submit sends a project, and has offer queue its build. remembered waits for what speeds the next build up to be saved.
func (a *app) submit(ctx context.Context, offer client.Offer, request *kilnv1.SubmitBuildRequest, p project) (build *kilnv1.Build, remembered func(), err error) {
	meter := &uploadMeter{region: term.Region{Stream: a.status}, drawn: time.Now()}
	const snapshots = 5
	for range snapshots {
		checkout, err := p.take(ctx)
		if err == nil {
			build, err = a.farm.Submit(ctx, offer, request, checkout, meter.update)
		}
		meter.region.Draw()
		switch {
		case is[*blob.MismatchError](err): // A file was saved meanwhile.
			continue
		case errors.Is(err, syscall.ENAMETOOLONG):
			return nil, nil, &tree.LimitError{Limit: fmt.Sprintf("%d directories deep, or of 4,096 bytes in a path", p.limits.GetTreeDepth())}
		case errors.Is(err, fs.ErrPermission):
			return nil, nil, wrongUsage("%w; make it readable, or name it in .kilnignore", err)
		case err != nil:
			return nil, nil, err
		}
		a.describeCheckout(build, checkout, meter.total)
		a.checkout = checkout
		if checkout.History == nil && len(checkout.Repositories) > 0 {
			go a.farm.OfferToSendHistory(ctx, build.GetId(), packerOf(checkout, p.limits))
		}
		var saving sync.WaitGroup
		saving.Go(func() { _ = checkout.Remember() }) // Without it, the next build only reads more.
		return build, saving.Wait, nil
	}
	return nil, nil, errors.New("files keep changing while the tree is sent; stop what writes them, or name them in .kilnignore")
}

func (a *app) describeCheckout(build *kilnv1.Build, checkout *source.Checkout, sent int64) {
	if files := checkout.NewlyUntracked; len(files) > 0 {
		a.status.Linef("Sent %s that git does not track: %s", english.Plural(len(files), "new file", ""), firstFew(files))
	}
	if files := checkout.Withheld; len(files) > 0 {
		a.status.Linef("Withheld, as secrets that git does not track: %s. A line !NAME in .kilnignore sends one.", firstFew(files))
	}
	upload := "nothing to send"
	if sent > 0 {
		upload = "sent " + humanize.IBytes(uint64(sent))
	}
	a.status.Linef("Build %d of %s: %s, %s.", build.GetId(), build.GetRecipeName(), english.Plural(len(build.GetJobs()), "job", ""), upload)
}

func firstFew(files []string) string { return term.OneLine(prose.FirstFew(files, 10, ", "), false) }

// uploadMeter draws a bar for an upload that takes long enough to be seen.
type uploadMeter struct {
	region term.Region
	drawn  time.Time
	total  int64
}

func (m *uploadMeter) update(upload client.Upload) {
	const width, frameTime = 24, 80 * time.Millisecond
	if upload.Sent == upload.Total {
		m.total += upload.Total
	}
	if !m.region.Stream.Live || time.Since(m.drawn) < frameTime {
		return
	}
	m.drawn = time.Now()
	done := int(min(width, width*upload.Sent/max(1, upload.Total)))
	m.region.Draw(fmt.Sprintf("Sending %s%s %s of %s", m.region.Stream.Paint(term.Cyan, strings.Repeat("█", done)), strings.Repeat("░", width-done),
		humanize.IBytes(uint64(upload.Sent)), humanize.IBytes(uint64(upload.Total))))
}
