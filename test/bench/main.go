//go:build linux

// Bench measures kiln against the tools that a developer would use instead, and prints a Markdown table.
// `make bench` runs it, and docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/kiln/kiln/internal/disk"
)

// A group is rows that share their set-up.
type group struct {
	rows []string
	// measure adds the rows to the lab's table. It may skip those that the lab does not want.
	measure func(context.Context, *lab) error
}

// groups are in the table's order.
var groups = []group{
	ucxGroup,
	historyGroup,
	firstUploadGroup,
	oneEditGroup,
	oneStepGroup,
	buildbotGroup,
	imagesGroup,
	testsGroup,
	growthGroup,
	idleGroup,
	scaleGroup,
}

// options are the command line.
type options struct {
	binary, scratch string
	rows            *regexp.Regexp
	runs            int
	// ucx and openMPI are source trees, which are only read.
	ucx, openMPI string
	// imageRoot is a tar archive of the root of this machine's Debian release.
	imageRoot string
	// edited and configureArgs let a smaller tree stand in for UCX.
	edited, configureArgs string
	history               historyOptions
}

// lab is what one group measures in.
type lab struct {
	options
	*table
	// dir is empty at first, and is removed afterwards.
	dir string
}

func (o options) wants(row string) bool { return o.rows.MatchString(row) }

func main() {
	o := options{rows: regexp.MustCompile("")}
	flag.StringVar(&o.binary, "kiln", "bin/kiln", "the `binary` to measure")
	flag.StringVar(&o.scratch, "scratch", "/var/tmp", "work in a new directory below `dir`, on a local disk")
	flag.IntVar(&o.runs, "runs", 5, "take the median of `n` runs; quick rows take three times as many")
	flag.StringVar(&o.ucx, "ucx", "", "the `dir` of UCX's source, or of another project with an autogen.sh")
	flag.StringVar(&o.edited, "edit", "src/ucp/core/ucp_worker.c", "the C `file` to edit there")
	flag.StringVar(&o.configureArgs, "configure", "--disable-numa --without-java --without-go", "its configure `arguments`")
	flag.StringVar(&o.openMPI, "openmpi", "", "the `dir` of Open MPI's source")
	flag.StringVar(&o.imageRoot, "image-root", "", "the tar `file` of a root of this machine's Debian release")
	o.history.addFlags()
	flag.Func("rows", "measure only the rows whose names match `regexp`, in any case", func(text string) (err error) {
		o.rows, err = regexp.Compile("(?i)" + text)
		return err
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run prints what has been measured even if a group fails, since the others may have taken long.
func run(ctx context.Context, o options) (err error) {
	if o.binary, err = filepath.Abs(o.binary); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !slices.ContainsFunc(g.rows, o.wants) })
	if len(chosen) == 0 || o.runs < 1 {
		return errors.New("nothing to measure; -rows must match a row of docs/performance.md, and -runs be positive")
	}
	results := &table{shows: o.wants}
	for _, g := range chosen {
		if groupErr := g.run(ctx, o, results); groupErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", g.rows[0], groupErr))
		}
		if ctx.Err() != nil {
			break
		}
	}
	results.print(os.Stdout)
	fmt.Println(describeMachine(context.WithoutCancel(ctx), o))
	return err
}

func (g group) run(ctx context.Context, o options, results *table) error {
	dir, err := os.MkdirTemp(o.scratch, "kiln-bench-")
	if err != nil {
		return err
	}
	return errors.Join(g.measure(ctx, &lab{o, results, dir}), disk.RemoveAll(dir))
}
