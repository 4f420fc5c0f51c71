package workspace

import (
	"io"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Files get the times that they would have in a clean build, also when they arrive or are made again later. So make's
// own comparison of times comes out as in a clean build, and an output is made again only if it was removed.
//
// The tree's files have one common time, so make regenerates nothing that a release ships. The files that the user has
// edited follow. Then comes a short period for each step up to make, in which its outputs keep their order.
const (
	// deliveryAge puts all that in the past. configure sleeps a second when it is as new as the files that it writes.
	deliveryAge = 2 * time.Second
	stepPeriod  = 20 * time.Millisecond
	nextFile    = time.Microsecond
)

// longAgo is the time given to files that were compiled on the client, so that make rebuilds them if it has a rule.
var longAgo = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// deliveryTime returns the time of the tree's file at a path.
func (f Files) deliveryTime(path string, entry tree.Entry) int64 {
	if f.isCompiled(entry) {
		return longAgo
	}
	return f.state.DeliveredAt + int64(f.state.Edited[path])*int64(nextFile)
}

func (f Files) isCompiled(entry tree.Entry) bool {
	const elfMagic, machOMagic = "\x7fELF", "\xcf\xfa\xed\xfe"
	if entry.Kind != tree.Executable {
		return entry.Kind == tree.File && slices.Contains([]string{".o", ".lo", ".a", ".la", ".so", ".mod"}, filepath.Ext(entry.Name))
	}
	content, _, err := f.pool.blobs.Open(entry.Digest)
	if err != nil {
		return false
	}
	defer content.Close()
	var magic [4]byte
	_, _ = io.ReadFull(content, magic[:])
	return string(magic[:]) == elfMagic || string(magic[:]) == machOMagic
}

// Backdate moves the times of a step's outputs into the period for its position among the steps.
// It leaves a time that the step has copied from an older file. The disk follows at the next Show.
func (f Files) Backdate(outputs reuse.Outputs, position int) {
	start := f.state.DeliveredAt + int64(position+1)*int64(stepPeriod)
	var times []int64
	for output := range maps.Values(outputs) {
		if output.Mtime >= start {
			times = append(times, output.Mtime)
		}
	}
	slices.Sort(times)
	times = slices.Compact(times)
	for path, output := range outputs {
		if rank, moves := slices.BinarySearch(times, output.Mtime); moves {
			output.Mtime = start + int64(rank)*int64(nextFile)
			outputs[path] = output
		}
	}
}

// DeliveredAt returns the time of the tree's files. The times of all outputs up to make are relative to it.
func (f Files) DeliveredAt() int64 { return f.state.DeliveredAt }
