package upkeep

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

func buildsOf(release *kilnv1.Release) []uint64 {
	return slices.Concat(release.OwnBuilds(), release.GetUsedBuildIds())
}

// markReleases marks the files of published releases. It returns the builds of those releases, and of the releases in progress.
// damaged is the build of a release whose files cannot all be marked, or 0.
func markReleases(marks *tree.Marks, records *store.Store) (builds map[uint64]bool, damaged uint64, err error) {
	releases, err := records.Releases()
	builds = map[uint64]bool{}
	for _, release := range releases {
		if release.Published() {
			err = cmp.Or(err, marks.Add(blob.Digest(release.GetFileTree())))
			if marks.Holes > 0 {
				damaged = cmp.Or(damaged, release.GetBuildId())
			}
		} else if release.GetState().Ended() {
			continue
		}
		for _, id := range buildsOf(release) {
			builds[id] = true
		}
	}
	return builds, damaged, err
}

func (c *check) checkReleases(dir string) error {
	releases, err := c.records.Releases()
	if releases = slices.DeleteFunc(releases, func(r *kilnv1.Release) bool { return !r.Published() }); len(releases) > 0 {
		c.checkReleaseKey(dir)
	}
	for _, release := range releases {
		root, _ := blob.Parse(release.GetFileTree())
		if flaw := c.flawIn(root); flaw != "" {
			c.problem(fmt.Sprintf("release %s: %q is lost or damaged", release.GetName(), flaw))
		}
		for _, id := range buildsOf(release) {
			if _, err := c.records.Build(id); err != nil {
				c.problem(fmt.Sprintf("release %s: build %d: %v", release.GetName(), id, err))
			}
		}
	}
	return err
}

func (c *check) checkReleaseKey(dir string) {
	text, err := os.ReadFile(filepath.Join(dir, store.ReleaseKeyFile))
	if err == nil {
		_, err = attest.ParsePrivateKey(text)
	}
	if err != nil {
		c.problem(fmt.Sprintf("%s, which signs releases: %v", store.ReleaseKeyFile, err))
	}
}
