//go:build linux

package main

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"
)

const (
	rowGrowthFirst = "100,000 files, first build"
	rowGrowthEdit  = "100,000 files, one edit"
)

var growthGroup = group{[]string{rowGrowthFirst, rowGrowthEdit}, measureGrowth}

// aboutTenfold is how much longer ten times the work may take.
const aboutTenfold = 11

func measureGrowth(ctx context.Context, l *lab) error {
	small, large := &sizedTree{lab: l}, &sizedTree{lab: l}
	defer small.stop()
	defer large.stop()
	if err := errors.Join(small.write(ctx, 10_000), large.write(ctx, 100_000)); err != nil {
		return err
	}
	const mostFirstBuilds = 3 // Each writes the tree three times: to the coordinator, the agent and the workspace.
	times, err := interleave(ctx, min(l.runs, mostFirstBuilds), large.firstBuild, small.firstBuild)
	if err != nil {
		return err
	}
	l.add(atMost(rowGrowthFirst, times[0], "10,000 files", times[1], aboutTenfold))
	settle()
	if times, err = interleave(ctx, l.quickRuns(), large.oneEdit, small.oneEdit); err != nil {
		return err
	}
	l.add(atMost(rowGrowthEdit, times[0], "10,000 files", times[1], aboutTenfold))
	return nil
}

// sizedTree is a tree of manyFiles, with the farm of its latest first build.
type sizedTree struct {
	lab *lab
	editLoop
}

func (s *sizedTree) write(ctx context.Context, files int) error {
	s.tree, s.file = filepath.Join(s.lab.dir, strconv.Itoa(files)), shownFile
	return writeCheckout(ctx, s.tree, manyFiles(files))
}

// firstBuild builds the tree on a new farm. It leaves the last farm's files in place, since ext4 is slow to create files just
// after many were removed.
func (s *sizedTree) firstBuild(ctx context.Context) (took time.Duration, err error) {
	s.stop()
	if s.farm, err = s.lab.startFarm(ctx); err != nil {
		return 0, err
	}
	settle()
	return s.oneEdit(ctx)
}

func (s *sizedTree) oneEdit(ctx context.Context) (time.Duration, error) {
	return s.editAndBuild(ctx, s.farm.client())
}

func (s *sizedTree) stop() {
	if s.farm != nil {
		s.farm.stop()
	}
}
