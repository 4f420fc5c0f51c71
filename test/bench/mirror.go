//go:build linux

package main

import (
	"context"
	"errors"
	"path/filepath"
	"time"
)

// editLoop is a tree whose build prints the end of one file, so that its log shows each edit.
type editLoop struct {
	farm       *farm
	tree, file string
	// mark is that of the last edit.
	mark string
}

func (e *editLoop) editAndBuild(ctx context.Context, client shell) (took time.Duration, err error) {
	if e.mark, err = edit(filepath.Join(e.tree, e.file)); err != nil {
		return 0, err
	}
	b, err := e.farm.buildAndCheckLog(ctx, client, e.mark, e.tree)
	return b.took, err
}

// mirror is an editLoop whose tree both kiln and rsync have sent before.
type mirror struct {
	editLoop
	copy string
}

// startMirror starts a farm, which the caller must stop.
func (l *lab) startMirror(ctx context.Context, tree, file string) (*mirror, error) {
	f, err := l.startFarm(ctx)
	if err != nil {
		return nil, err
	}
	m := &mirror{editLoop{farm: f, tree: tree, file: file}, tree + ".copy"}
	if _, err = m.editAndBuild(ctx, f.client()); err == nil {
		_, err = m.plainRsync(ctx)
	}
	if err != nil {
		f.stop()
		return nil, err
	}
	settle()
	return m, nil
}

// plainRsync is rsync at its quickest: local, and with neither deltas nor compression.
func (m *mirror) plainRsync(ctx context.Context) (time.Duration, error) {
	_, took, err := shell{}.timed(ctx, "rsync", "-a", "--exclude=.git", m.tree+"/", m.copy)
	return took, errors.Join(err, m.checkCopy(ctx))
}

func (m *mirror) checkCopy(ctx context.Context) error {
	return checkContainsMark(ctx, filepath.Join(m.copy, m.file), m.mark)
}
