//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	rowOneTest = "One test of 50 again"
	rowRun     = "A run of true on two nodes"

	testsInSuite = 50
)

var testsGroup = group{[]string{rowOneTest, rowRun}, measureTests}

func measureTests(ctx context.Context, l *lab) error {
	f, err := l.startFarm(ctx)
	if err != nil {
		return err
	}
	defer f.stop()
	if l.wants(rowOneTest) {
		if err := measureOneTest(ctx, l, f); err != nil {
			return err
		}
	}
	if !l.wants(rowRun) {
		return nil
	}
	return measureRun(ctx, l, f)
}

func suiteFiles() map[string]string {
	files := map[string]string{"configure.ac": "AC_INIT([suite], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"}
	var names []string
	for i := range testsInSuite {
		names = append(names, fmt.Sprint("test", i))
		files[names[i]+".c"] = "int main(void) { return 0; }\n"
	}
	files["Makefile.am"] = "check_PROGRAMS = " + strings.Join(names, " ") + "\nTESTS = $(check_PROGRAMS)\n"
	return files
}

func measureOneTest(ctx context.Context, l *lab, f *farm) error {
	dir, byHand := filepath.Join(l.dir, "suite"), shell{dir: filepath.Join(l.dir, "by-hand")}
	if err := cmp.Or(writeCheckout(ctx, dir, suiteFiles()), writeCheckout(ctx, byHand.dir, suiteFiles())); err != nil {
		return err
	} else if _, err := byHand.run(ctx, "sh", "-c", "autoreconf -i && ./configure && make check"); err != nil {
		return err
	} else if _, err := f.submit(ctx, f.client(), "test", dir); err != nil {
		return err
	}
	withKiln := func(ctx context.Context) (time.Duration, error) {
		b, err := f.submit(ctx, f.client(), "test", "--only", "test7", dir)
		if tests := b.result.GetTests(); err == nil && (!b.passed() || tests.GetPassed() != 1) {
			err = fmt.Errorf("build %d %s, with the tests %v", b.id, b.verdict(), tests)
		}
		return b.took, err
	}
	peer := func(ctx context.Context) (time.Duration, error) {
		_, took, err := byHand.timed(ctx, "make", "check", "TESTS=test7")
		return took, err
	}
	settle()
	times, err := interleave(ctx, l.quickRuns(), withKiln, peer)
	if err == nil {
		l.add(atMostPlus(rowOneTest, times[0], "by hand, make check TESTS=test7", times[1], 1, 300*time.Millisecond))
	}
	return err
}

func measureRun(ctx context.Context, l *lab, f *farm) error {
	second, err := f.addAgent(ctx, "second", []string{"--name", "second", "--address", "127.0.0.2"})
	defer second.stop()
	dir, files := filepath.Join(l.dir, "run"), suiteFiles()
	files[recipe.FileName] = oneStep(emptyStep, "true") + "runs: {pair: {nodes: 2, command: 'true'}}\n"
	if err := cmp.Or(err, writeCheckout(ctx, dir, files)); err != nil {
		return err
	}
	// The nodes are free from when the run's one job has ended.
	times, err := interleave(ctx, l.quickRuns(), func(ctx context.Context) (time.Duration, error) {
		b, err := f.submit(ctx, f.client(), "test", "--only", "pair", dir)
		ended := time.Now()
		if err != nil {
			return 0, err
		}
		reply, err := kilnv1.NewBuildServiceClient(f.conn).GetBuild(ctx, &kilnv1.GetBuildRequest{Id: b.id})
		if jobs := reply.GetBuild().GetJobs(); err == nil && len(jobs) == 2 && jobs[1].GetState() == kilnv1.State_STATE_PASSED {
			return ended.Sub(jobs[0].LastAttempt().GetFinishedAt().AsTime()), nil
		}
		return 0, cmp.Or(err, fmt.Errorf("the run of build %d has not passed", b.id))
	})
	if err == nil {
		l.add(under(rowRun, times[0], time.Second))
	}
	return err
}
