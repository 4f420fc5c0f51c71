//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/recipe"
)

const (
	rowCold           = "UCX, cold"
	rowPtrace         = "UCX, cold, under ptrace"
	rowEdited         = "UCX, one file edited"
	rowUnchanged      = "UCX, unchanged"
	rowSecondCheckout = "UCX, a second checkout with one edit"
	rowColleague      = "UCX, a colleague's first build with one edit, after a guard's"
	rowConfigureEdit  = "UCX, after an edit to configure.ac"
	rowSourceAdded    = "UCX, a source added to a Makefile.am"
	rowUnusedFile     = "UCX, a new file that nothing uses"
	rowRevision       = "UCX, after a commit that changes the embedded revision"
	rowPackage        = "UCX, one edit after an unrelated package was installed"
)

// A ucxRow starts from the cold builds, and from whatever the rows before it have changed.
type ucxRow struct {
	work    string
	measure func(*ucx, context.Context) (row, error)
	// byHand is true if the row's comparison needs the cold build by hand.
	byHand bool
}

var ucxRows = []ucxRow{
	{rowCold, (*ucx).coldRow, true},
	{rowEdited, (*ucx).oneEdit, true},
	{rowUnchanged, (*ucx).unchanged, true},
	{rowSecondCheckout, (*ucx).secondCheckout, false},
	{rowColleague, (*ucx).colleague, false},
	{rowConfigureEdit, (*ucx).configureEdit, false},
	{rowSourceAdded, (*ucx).sourceAdded, true},
	{rowUnusedFile, (*ucx).unusedFile, true},
	{rowRevision, (*ucx).newRevision, false},
	{rowPackage, (*ucx).afterPackage, true}, // Last, since the package's removal is a change that the next row would pay for.
}

var ucxGroup = group{ucxRowNames(), measureUCX}

func ucxRowNames() (names []string) {
	for _, r := range ucxRows {
		names = append(names, r.work)
	}
	return append(names, rowPtrace)
}

// ucx has one cold build on each side, which all later rows start from.
type ucx struct {
	*lab
	farm *farm
	// hand is nil until a row needs it, and handCold is the time of its cold build.
	hand     *byHand
	handCold time.Duration
	// tree is the checkout that kiln has built last, and mark that of the last edit in it.
	tree, mark string
	cold, last build
}

// leftOut is the error of a row that cannot be measured here. It does not fail the run.
type leftOut string

func (why leftOut) Error() string { return string(why) }

func measureUCX(ctx context.Context, l *lab) error {
	u := &ucx{lab: l, tree: filepath.Join(l.dir, "ucx")}
	if err := copyCheckout(ctx, u.tree, l.ucx); err != nil {
		return err
	}
	return errors.Join(u.measureOnNewFarm(ctx, ucxRows),
		u.measureOnNewFarm(ctx, []ucxRow{{rowPtrace, (*ucx).ptraceRow, true}}, "--tracing", "ptrace"))
}

// measureOnNewFarm measures rows after a cold build, which it skips if none of them is wanted. A row that fails does not stop
// the others.
func (u *ucx) measureOnNewFarm(ctx context.Context, rows []ucxRow, agentFlags ...string) (err error) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r ucxRow) bool { return !u.wants(r.work) })
	if len(rows) == 0 {
		return nil
	}
	if u.farm, err = u.startFarm(ctx, agentFlags...); err != nil {
		return fmt.Errorf("%s: %w", rows[0].work, err)
	}
	defer u.farm.stop()
	if _, err := u.editAndBuild(ctx); err != nil {
		return err
	}
	u.cold = u.last
	if u.hand == nil && slices.ContainsFunc(rows, func(r ucxRow) bool { return r.byHand }) {
		if err := u.buildColdByHand(ctx); err != nil {
			return err
		}
	}
	for _, r := range rows {
		measured, rowErr := r.measure(u, ctx)
		if why, isLeftOut := errors.AsType[leftOut](rowErr); isLeftOut {
			u.notef(r.work, "left out, since %s.", why)
		} else if rowErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", r.work, rowErr))
		} else {
			u.add(measured)
			u.notef(r.work, "%s", u.last.timeBreakdown())
		}
	}
	return err
}

func (u *ucx) buildColdByHand(ctx context.Context) error {
	if err := copyCheckout(ctx, u.handDir(), u.ucx); err != nil {
		return err
	}
	hand, err := u.newByHand(ctx, u.farm, u.cold, recipe.Autotools, u.configureArgs)
	if err != nil {
		return err
	}
	mark, err := edit(filepath.Join(hand.dir, u.edited))
	if err != nil {
		return err
	}
	if u.handCold, err = hand.makeAndCheckMark(ctx, hand.commands.configure, mark); err != nil {
		return err
	}
	u.hand = hand
	return nil
}

func (u *ucx) coldRow(context.Context) (row, error) {
	return atMost(rowCold, u.cold.took, "by hand, with ccache", u.handCold, 1.1), nil
}

func (u *ucx) ptraceRow(context.Context) (row, error) {
	return reported(rowPtrace, u.cold.took, "by hand, with ccache", u.handCold), nil
}

// build has kiln build the tree, and looks for the last edit in what was installed.
func (u *ucx) build(ctx context.Context) (time.Duration, error) {
	return u.buildAs(ctx, u.farm.client(), u.mark, append([]string{u.tree, "--"}, strings.Fields(u.configureArgs)...)...)
}

func (u *ucx) buildAs(ctx context.Context, client shell, mark string, args ...string) (took time.Duration, err error) {
	settle()
	if u.last, err = u.farm.build(ctx, client, args...); err != nil {
		return 0, err
	}
	return u.last.took, u.checkInstalled(ctx, mark)
}

// checkInstalled fails unless a text is in what the last build has installed.
func (u *ucx) checkInstalled(ctx context.Context, text string) error {
	installed := filepath.Join(u.dir, "installed")
	if err := u.farm.download(ctx, u.last, installed); err != nil {
		return err
	}
	return checkContainsMark(ctx, installed, text)
}

func (u *ucx) editAndBuild(ctx context.Context) (took time.Duration, err error) {
	if u.mark, err = edit(filepath.Join(u.tree, u.edited)); err != nil {
		return 0, err
	}
	return u.build(ctx)
}

func (u *ucx) editAndMakeByHand(ctx context.Context) (time.Duration, error) {
	mark, err := edit(filepath.Join(u.hand.dir, u.edited))
	if err != nil {
		return 0, err
	}
	return u.hand.makeAndCheckMark(ctx, "", mark)
}

func (u *ucx) oneEdit(ctx context.Context) (row, error) {
	times, err := interleave(ctx, u.runs, u.editAndBuild, u.editAndMakeByHand)
	if err != nil {
		return row{}, err
	}
	return atMostPlus(rowEdited, times[0], "by hand", times[1], 1.05, 150*time.Millisecond), nil
}

func (u *ucx) unchanged(ctx context.Context) (row, error) {
	times, err := interleave(ctx, u.runs, u.build, u.hand.make)
	if err != nil {
		return row{}, err
	}
	return faster(rowUnchanged, times[0], "by hand", times[1], 20), nil
}

// secondCheckout builds a new clone each time, of which the client has no stat cache.
func (u *ucx) secondCheckout(ctx context.Context) (row, error) {
	origin := u.tree
	times, err := interleave(ctx, u.runs, func(ctx context.Context) (took time.Duration, err error) {
		if u.tree, err = os.MkdirTemp(u.dir, "other"); err != nil {
			return 0, err
		}
		if _, err := (shell{}).run(ctx, "git", "clone", "-q", origin, u.tree); err != nil {
			return 0, err
		}
		return u.editAndBuild(ctx)
	})
	if err != nil {
		return row{}, err
	}
	return faster(rowSecondCheckout, times[0], "kiln, cold", u.cold.took, 20), nil
}

// colleague has a new user build a new clone each time. None of them has a workspace, a ccache or a stat cache.
func (u *ucx) colleague(ctx context.Context) (row, error) {
	recipeFile, err := writeGuardedRecipe(u.dir, u.configureArgs)
	if err != nil {
		return row{}, err
	} else if err := u.farm.guardAndAwait(ctx, u.tree, recipeFile); err != nil {
		return row{}, err
	}
	times, err := interleave(ctx, u.runs, func(ctx context.Context) (time.Duration, error) {
		clone := filepath.Join(u.dir, "clone-"+rand.Text())
		_, cloneErr := (shell{}).run(ctx, "git", "clone", "-q", u.tree, clone)
		mark, editErr := edit(filepath.Join(clone, u.edited))
		client, err := u.farm.newcomer(ctx)
		if err := cmp.Or(cloneErr, editErr, err); err != nil {
			return 0, err
		}
		return u.buildAs(ctx, client, mark, clone, "-f", recipeFile)
	})
	if err != nil {
		return row{}, err
	}
	return faster(rowColleague, times[0], "kiln, cold", u.cold.took, 20), nil
}

// configureEdit runs once, as the cold build does.
func (u *ucx) configureEdit(ctx context.Context) (row, error) {
	path := filepath.Join(u.tree, "configure.ac")
	text, err := os.ReadFile(path)
	if err == nil { // It changes config.h, which every source includes.
		err = os.WriteFile(path, bytes.Replace(text, []byte("\nAC_OUTPUT"), []byte("\nAC_DEFINE([BENCH_NEW], [1], [A new macro.])\nAC_OUTPUT"), 1), 0o666)
	}
	if err != nil {
		return row{}, err
	}
	took, err := u.build(ctx)
	if err != nil {
		return row{}, err
	}
	return faster(rowConfigureEdit, took, "kiln, cold", u.cold.took, 3), checkRan(u.last.result, recipe.StepAutogen)
}

// newRevision commits no change, so the revision is all that differs. It runs once, as the cold build does.
func (u *ucx) newRevision(ctx context.Context) (row, error) {
	before, err := git(ctx, u.tree, "rev-parse", "--short=7", "HEAD")
	if err != nil {
		return row{}, err
	}
	if err := u.checkInstalled(ctx, before); exitedWith(err, 1) {
		return row{}, leftOut("no installed file holds the revision")
	} else if err != nil {
		return row{}, err
	}
	_, commitErr := git(ctx, u.tree, "commit", "-q", "--allow-empty", "-m", "Change the revision")
	after, err := git(ctx, u.tree, "rev-parse", "--short=7", "HEAD")
	if err := cmp.Or(commitErr, err); err != nil {
		return row{}, err
	}
	took, err := u.build(ctx)
	if err != nil {
		return row{}, err
	}
	return faster(rowRevision, took, "kiln, cold", u.cold.took, 3), u.checkInstalled(ctx, after)
}
