//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	rowUploadTime  = "Open MPI's tree, first upload: time"
	rowUploadBytes = "Open MPI's tree, first upload: bytes"
	rowEditBytes   = "Open MPI's tree, one edit: bytes beside the file"
	rowOneStep     = "A whole one-step build in 8,000 files"

	openMPIFile = "opal/mca/btl/tcp/btl_tcp.c"
)

var (
	firstUploadGroup = group{[]string{rowUploadTime, rowUploadBytes}, measureFirstUpload}
	oneEditGroup     = group{[]string{rowEditBytes}, measureOneEdit}
	oneStepGroup     = group{[]string{rowOneStep}, measureOneStep}
)

// traffic is what the runs of one side have sent and received.
type traffic []byteCount

var rsyncTotals = regexp.MustCompile(`sent (\d+) bytes +received (\d+) bytes.*\ntotal size is (\d+)`)

// rsync runs two processes, which speak its protocol over a socket. With --no-whole-file
// they do so as they would between two machines, but for ssh.
func (t *traffic) rsync(ctx context.Context, from, to string) (time.Duration, error) {
	stdout, took, err := shell{}.timed(ctx, "rsync", "-az", "--no-whole-file", "--stats", "--no-human-readable", "--exclude=.git", from+"/", to)
	totals := rsyncTotals.FindSubmatch(stdout)
	if err != nil || totals == nil {
		return 0, errors.Join(err, fmt.Errorf("rsync gave no totals:\n%s", stdout))
	}
	number := func(i int) byteCount {
		n, _ := strconv.ParseInt(string(totals[i]), 10, 64)
		return byteCount(n)
	}
	moved, size := number(1)+number(2), number(3)
	if moved > size/2 {
		return 0, fmt.Errorf("rsync has not compressed:\n%s", stdout)
	}
	*t = append(*t, moved)
	return took, nil
}

// openMPICheckout returns a copy of the tree, whose one step shows the end of openMPIFile.
func (l *lab) openMPICheckout(ctx context.Context) (string, error) {
	tree := filepath.Join(l.dir, "openmpi")
	if err := os.Mkdir(tree, 0o777); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(tree, "kiln.yaml"), []byte(oneStep("show", "tail -n 1 "+openMPIFile)), 0o666); err != nil {
		return "", err
	}
	return tree, copyCheckout(ctx, tree, l.openMPI)
}

func measureFirstUpload(ctx context.Context, l *lab) error {
	tree, err := l.openMPICheckout(ctx)
	if err != nil {
		return err
	}
	var ours, theirs traffic
	times, err := interleave(ctx, l.runs,
		func(ctx context.Context) (time.Duration, error) { return ours.firstUpload(ctx, l, tree) },
		func(ctx context.Context) (time.Duration, error) {
			settle()
			return theirs.rsync(ctx, tree, fmt.Sprint(tree, len(theirs)))
		})
	if err != nil {
		return err
	}
	l.add(atMost(rowUploadTime, times[0], "rsync -az", times[1], 1.5))
	l.add(atMost(rowUploadBytes, median(ours), "rsync -az", median(theirs), 1.1))
	return nil
}

// firstUpload submits a tree to a new farm, which accepts it only once all of it is on disk.
func (t *traffic) firstUpload(ctx context.Context, l *lab, tree string) (took time.Duration, err error) {
	f, err := l.startFarm(ctx)
	if err != nil {
		return 0, err
	}
	defer f.stop()
	f.agent.stop() // The build is to wait, and a farm that has never seen a node would refuse it.
	settle()
	bytes, err := f.throughProxy(ctx, func(client shell) (err error) {
		_, took, err = client.timed(ctx, f.binary, "build", "--detach", tree)
		return err
	})
	*t = append(*t, bytes)
	return took, err
}

func measureOneEdit(ctx context.Context, l *lab) error {
	tree, err := l.openMPICheckout(ctx)
	if err != nil {
		return err
	}
	m, err := l.startMirror(ctx, tree, openMPIFile)
	if err != nil {
		return err
	}
	defer m.farm.stop()
	var ours, theirs traffic
	_, err = interleave(ctx, l.runs, func(ctx context.Context) (time.Duration, error) {
		bytes, err := m.farm.throughProxy(ctx, func(client shell) error {
			_, err := m.editAndBuild(ctx, client)
			return err
		})
		ours = append(ours, bytes)
		return 0, err
	}, func(ctx context.Context) (time.Duration, error) {
		_, err := theirs.rsync(ctx, tree, m.copy)
		return 0, errors.Join(err, m.checkCopy(ctx))
	})
	file, sizeErr := compressedSize(filepath.Join(tree, openMPIFile))
	if err = errors.Join(err, sizeErr); err != nil {
		return err
	}
	l.add(atMost(rowEditBytes, median(ours)-file, "rsync -az", median(theirs), 0.1))
	l.notef(rowEditBytes, "a whole `kiln build`, from the TLS handshake to the verdict, moved %s; the compressed file is %s of that.", format(median(ours)), format(file))
	return nil
}

func compressedSize(path string) (byteCount, error) {
	data, err := os.ReadFile(path)
	return byteCount(len(zstd.EncodeTo(nil, data))), err
}

func measureOneStep(ctx context.Context, l *lab) error {
	tree := filepath.Join(l.dir, "tree")
	if err := writeCheckout(ctx, tree, manyFiles(8000)); err != nil {
		return err
	}
	m, err := l.startMirror(ctx, tree, shownFile)
	if err != nil {
		return err
	}
	defer m.farm.stop()
	times, err := interleave(ctx, l.quickRuns(),
		func(ctx context.Context) (time.Duration, error) { return m.editAndBuild(ctx, m.farm.client()) }, m.plainRsync)
	if err != nil {
		return err
	}
	l.add(atMost(rowOneStep, times[0], "rsync -a of the edit", times[1], 1.5))
	return nil
}
