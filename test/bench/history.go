//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/recipe"
)

const rowHistory = "Consecutive real commits, applied as edits"

var historyGroup = group{[]string{rowHistory}, measureHistory}

// historyOptions say which commits to build, and how.
type historyOptions struct {
	repository, last, configureArgs string
	commits                         int
	env                             []string
	compare, noPeer                 bool
}

func (o *historyOptions) addFlags() {
	flag.StringVar(&o.repository, "repo", "", "the `dir` of a git repository whose commits are applied as edits; it is only read")
	flag.IntVar(&o.commits, "repo-commits", 30, "apply `n` commits of it, following first parents")
	flag.StringVar(&o.last, "repo-last", "HEAD", "the last of those, as a `revision`")
	flag.StringVar(&o.configureArgs, "repo-configure", "", "its `arguments` for configure, cmake or meson setup")
	flag.BoolVar(&o.noPeer, "repo-no-peer", false, "do not build the commits by hand")
	flag.Func("repo-env", "set `NAME=VALUE` in its builds; may be repeated", func(variable string) error {
		o.env = append(o.env, variable)
		return nil
	})
	flag.BoolVar(&o.compare, "repo-compare", false, "compare each warm build with one from nothing")
}

// replay builds a repository's commits one after the other, in one checkout.
type replay struct {
	*lab
	farm *farm
	tree string
	// hand and referee are nil unless the flags ask for them.
	hand          *byHand
	cleanComparer *cleanComparer
	// kilnTook and handTook leave out the cold builds.
	kilnTook, handTook time.Duration
	// failed counts the commits that kiln did not build, and startedOver those that built by hand only from nothing.
	failed, startedOver int
}

func measureHistory(ctx context.Context, l *lab) error {
	if l.history.repository == "" {
		l.notef(rowHistory, "left out, since -repo names no repository.")
		return nil
	}
	commits, err := l.history.list(ctx)
	if err != nil {
		return err
	}
	r := &replay{lab: l, tree: filepath.Join(l.dir, "tree")}
	if r.farm, err = l.startFarm(ctx); err != nil {
		return err
	}
	defer r.farm.stop()
	if err := r.buildCold(ctx, commits[0]); err != nil {
		return err
	}
	for i, commit := range commits[1:] {
		line, err := r.build(ctx, commit)
		if err != nil {
			return fmt.Errorf("commit %s: %w", commit, err)
		}
		fmt.Fprintf(os.Stderr, "%d/%d %.10s: %s\n", i+1, l.history.commits, commit, line)
	}
	return r.report(commits)
}

// list returns the commits, the oldest first. That one is built cold, so there is one more than was asked for.
func (o historyOptions) list(ctx context.Context) ([]string, error) {
	text, err := git(ctx, o.repository, "rev-list", "--first-parent", "--reverse", fmt.Sprint("--max-count=", o.commits+1), o.last, "--")
	commits := strings.Fields(text)
	if err == nil && (o.commits < 1 || len(commits) <= o.commits) {
		err = fmt.Errorf("-repo-commits must be positive, and less than the number of commits up to %s", o.last)
	}
	return commits, err
}

func (o historyOptions) checkOut(ctx context.Context, dir, commit string) error {
	_, err := git(ctx, "", "clone", "-q", "--no-checkout", "--", o.repository, dir)
	if err == nil {
		_, err = git(ctx, dir, "checkout", "-q", "-B", "bench", commit)
	}
	return err
}

// applyAsEdit writes the files in which a commit differs. HEAD stays, and with it any embedded revision.
func applyAsEdit(ctx context.Context, dir, commit string) error {
	_, err := git(ctx, dir, "read-tree", "--reset", "-u", commit)
	return err
}

// buildArgs are those of `kiln build`.
func (r *replay) buildArgs() []string {
	args := []string{r.tree}
	for _, variable := range r.history.env {
		args = append(args, "--env", variable)
	}
	return slices.Concat(args, []string{"--"}, strings.Fields(r.history.configureArgs))
}

func (r *replay) buildCold(ctx context.Context, commit string) error {
	if err := r.history.checkOut(ctx, r.tree, commit); err != nil {
		return err
	}
	cold, err := r.farm.build(ctx, r.farm.client(), r.buildArgs()...)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "cold %.10s: kiln %s\n", commit, format(cold.took))
	if r.history.compare {
		r.cleanComparer = &cleanComparer{lab: r.lab}
	}
	if r.history.noPeer {
		return nil
	}
	system, args := recipe.Detect(os.DirFS(r.tree), "tree").GetSystem(), r.history.configureArgs
	if system == recipe.Autotools {
		args += " --enable-maintainer-mode"
	}
	if err := r.history.checkOut(ctx, r.handDir(), commit); err != nil {
		return err
	}
	if r.hand, err = r.newByHand(ctx, r.farm, cold, system, args); err != nil {
		return err
	}
	r.hand.env = append(r.hand.env, r.history.env...)
	_, err = r.hand.cold(ctx)
	return err
}

// build has each side build a commit, and describes how that went.
func (r *replay) build(ctx context.Context, commit string) (string, error) {
	if err := applyAsEdit(ctx, r.tree, commit); err != nil {
		return "", err
	}
	settle()
	warm, err := r.farm.buildToVerdict(ctx, r.farm.client(), r.buildArgs()...)
	if err != nil {
		return "", err
	}
	r.kilnTook += warm.took
	if !warm.passed() {
		r.failed++
	}
	line := "kiln " + warm.verdict() + "; " + warm.timeBreakdown()
	if r.hand != nil {
		took, err := r.buildByHand(ctx, commit, warm.passed())
		if err != nil {
			return "", err
		}
		r.handTook += took
		line += " By hand " + format(took) + "."
	}
	if r.cleanComparer != nil {
		comparison, err := r.cleanComparer.compare(ctx, commit, r.farm, warm, r.buildArgs())
		if err != nil {
			return "", err
		}
		line += " " + comparison
	}
	return line, nil
}

// buildByHand starts from nothing if make fails on a commit that kiln has built, as a developer would have to.
// That happens when a dependency file names a source that is gone.
func (r *replay) buildByHand(ctx context.Context, commit string, mustPass bool) (time.Duration, error) {
	if err := applyAsEdit(ctx, r.hand.dir, commit); err != nil {
		return 0, err
	}
	took, err := r.hand.make(ctx)
	if err == nil || !mustPass {
		return took, ctx.Err()
	}
	r.startedOver++
	again, err := r.hand.makeAfter(ctx, "git clean -qxdff\n"+r.hand.commands.configure)
	return took + again, err
}

// report fails if a warm build has differed from its reference.
func (r *replay) report(commits []string) error {
	if r.hand != nil {
		r.add(atMost(rowHistory, r.kilnTook, "by hand, with rebuild rules", r.handTook, 1.25))
	} else {
		r.add(row{work: rowHistory, kiln: format(r.kilnTook)})
	}
	r.notef(rowHistory, "%d commits, %.10s..%.10s, of which %d failed in kiln.", len(commits)-1, commits[0], commits[len(commits)-1], r.failed)
	if r.startedOver > 0 {
		r.notef(rowHistory, "by hand, %d had to start from nothing, which is in the peer's time.", r.startedOver)
	}
	if r.cleanComparer == nil {
		return nil
	}
	return r.cleanComparer.report()
}
