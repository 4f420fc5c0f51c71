package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

// Check reads all of a store that is in use, and changes nothing.
func (k *Keeper) Check(ctx context.Context) (report *kilnv1.CheckStoreResponse, err error) {
	err = k.inTurn(ctx, func() error {
		return k.store.WithSnapshot(func(snapshot *store.Store) error {
			report, err = Check(ctx, k.dir, snapshot, k.blobs)
			return err
		})
	})
	return report, err
}

// Check reads all of the store of the data directory dir, which nothing writes to.
func Check(ctx context.Context, dir string, records *store.Store, blobs *blob.Store) (*kilnv1.CheckStoreResponse, error) {
	c := &check{records: records, trees: tree.NewReader(blobs), report: &kilnv1.CheckStoreResponse{},
		sound: map[blob.Digest]bool{}, flaws: map[blob.Digest]string{}}
	if err := records.CheckRecords(c.problem); err != nil {
		c.problem(err.Error())
	}
	if c.report.GetProblemCount() > 0 { // The rest would read the same pages.
		return c.report, nil
	}
	if err := blobs.Each(ctx, func(d blob.Digest, _ int64) error { c.checkBlob(blobs, d); return nil }); err != nil {
		return nil, err
	}
	for build, err := range records.AllBuilds(store.Filter{}) {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		c.checkBuild(build)
	}
	return c.report, cmp.Or(c.checkReleases(dir), c.checkImages())
}

type check struct {
	records *store.Store
	trees   *tree.Reader
	report  *kilnv1.CheckStoreResponse
	// sound has the blobs that match their digests.
	sound map[blob.Digest]bool
	// flaws has, for each directory that has been walked, the first path in it that is not sound, or "".
	flaws map[blob.Digest]string
}

func (c *check) problem(text string) {
	const maxListed = 100
	c.report.ProblemCount++
	if c.report.GetProblemCount() <= maxListed {
		c.report.Problems = append(c.report.Problems, strings.ToValidUTF8(text, "?"))
	}
}

func (c *check) checkBlob(blobs *blob.Store, d blob.Digest) {
	c.report.Blobs++
	if err := blob.Copy(io.Discard, blobs, d); err == nil {
		c.sound[d] = true
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.problem(fmt.Sprintf("blobs/%.2s/%s: %v", d, d.String()[2:], err))
	}
}

func (c *check) checkBuild(build *kilnv1.Build) {
	c.report.Builds++
	roots, err := c.records.Trees(build)
	if err != nil {
		c.problem(fmt.Sprintf("build %d: %v", build.GetId(), err))
	}
	for _, root := range roots {
		if flaw := c.flawIn(root); flaw != "" {
			c.problem(fmt.Sprintf("build %d: %q is lost or damaged", build.GetId(), flaw))
		}
	}
	_ = endedAttempts(build, func(ref *kilnv1.AttemptRef, job string, result *kilnv1.Result) error {
		c.report.Logs++
		// The log of an attempt that ended in error is not guaranteed to be on disk.
		if size := c.records.EndedLog(ref).Size(); size != result.GetLogSize() && result.GetState() != kilnv1.State_STATE_ERRORED {
			c.problem(fmt.Sprintf("build %d: the log of %s has %d bytes, not %d", build.GetId(), job, size, result.GetLogSize()))
		}
		return nil
	})
}

func (c *check) checkImages() error {
	held, err := c.records.Images()
	for _, image := range held {
		if c.flawIn(blob.Digest(image.GetId())) != "" {
			c.problem(fmt.Sprintf("image %.6x (%s) has a lost or damaged layer; remove it with 'kiln image rm'", image.GetId(), image.Title()))
		}
	}
	return err
}

func (c *check) flawIn(d blob.Digest) (flaw string) {
	if flaw, walked := c.flaws[d]; walked {
		return flaw
	}
	defer func() { c.flaws[d] = flaw }()
	dir, err := c.trees.Dir(d)
	if err != nil {
		return "."
	}
	for _, e := range dir {
		if e.Kind.IsFile() && !c.sound[e.Digest] {
			return e.Name
		} else if e.Kind == tree.Directory && c.flawIn(e.Digest) != "" {
			return e.Name + "/" + c.flawIn(e.Digest)
		}
	}
	return ""
}
