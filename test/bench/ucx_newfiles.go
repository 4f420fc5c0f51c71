//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

func (u *ucx) sourceAdded(ctx context.Context) (row, error) {
	times, err := interleave(ctx, u.runs, func(ctx context.Context) (took time.Duration, err error) {
		if _, u.mark, err = addSource(u.tree, u.edited); err != nil {
			return 0, err
		}
		return u.build(ctx)
	}, func(ctx context.Context) (time.Duration, error) {
		makefile, mark, err := addSource(u.hand.dir, u.edited)
		if err != nil {
			return 0, err
		}
		// These are the commands of automake's own rebuild rules, which UCX turns off.
		return u.hand.makeAndCheckMark(ctx, fmt.Sprintf("automake %s; ./config.status %[1]s depfiles", makefile), mark)
	})
	if err != nil {
		return row{}, err
	}
	return atMost(rowSourceAdded, times[0], "by hand", times[1], 2), nil
}

func (u *ucx) unusedFile(ctx context.Context) (row, error) {
	afterNewFile := func(tree string, build trial) trial {
		return func(ctx context.Context) (time.Duration, error) {
			if _, _, err := writeSourceBeside(filepath.Join(tree, u.edited)); err != nil {
				return 0, err
			}
			return build(ctx)
		}
	}
	times, err := interleave(ctx, u.runs, afterNewFile(u.tree, u.build), afterNewFile(u.hand.dir, u.hand.make))
	if err != nil {
		return row{}, err
	}
	return atMost(rowUnusedFile, times[0], "by hand", times[1], 1.5), nil
}

// writeSourceBeside writes a C file with one new function into the directory of another file.
func writeSourceBeside(neighbour string) (name, mark string, err error) {
	name = "new_" + rand.Text() + ".c"
	path := filepath.Join(filepath.Dir(neighbour), name)
	if err := os.WriteFile(path, nil, 0o666); err != nil {
		return "", "", err
	}
	mark, err = edit(path)
	return name, mark, err
}

// addSource writes a new source, and lists it after its neighbour in the nearest Makefile.am that has that.
// The neighbour, and the Makefile that must now be generated again, are relative to the tree.
func addSource(tree, neighbour string) (makefile, mark string, err error) {
	name, mark, err := writeSourceBeside(filepath.Join(tree, neighbour))
	if err != nil {
		return "", "", err
	}
	for dir := neighbour; dir != "."; {
		dir = filepath.Dir(dir)
		path := filepath.Join(tree, dir, "Makefile.am")
		text, _ := os.ReadFile(path)              // Not every directory has one.
		listed, _ := filepath.Rel(dir, neighbour) // The one is above the other.
		if at := regexp.MustCompile(`\s` + regexp.QuoteMeta(listed) + `\b`).FindIndex(text); at != nil {
			text = slices.Insert(text, at[1], []byte(" "+filepath.Join(filepath.Dir(listed), name))...)
			return filepath.Join(dir, "Makefile"), mark, os.WriteFile(path, text, 0o666)
		}
	}
	return "", "", fmt.Errorf("no Makefile.am lists %s; give -edit a file that one does", neighbour)
}
