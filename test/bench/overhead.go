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
	"strings"
	"time"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	rowVerdict = "Submit to verdict, one empty step"
	rowQueue   = "100 queued builds"
	rowLog     = "A 100 MB log, stored and diagnosed"

	queuedBuilds = 100
	emptyStep    = "empty"
	logLines     = 1_000_000
)

var buildbotGroup = group{[]string{rowVerdict, rowQueue, rowLog}, measureOverhead}

var (
	// logLine has 100 bytes, with its number and its newline.
	logLine = "libtool: compile: gcc -O2 -c module.c" + strings.Repeat(".", 53)
	// The warning is last, so that only a diagnosis of the whole log finds it.
	logCommand = fmt.Sprintf(`seq -f '%%08.0f %s' %d; echo 'module.c:1:5: warning: unused variable [-Wunused-variable]'`, logLine, logLines)
)

// overhead has kiln and Buildbot run the same commands, one build at a time.
type overhead struct {
	*lab
	farm             *farm
	peer             *buildbot
	emptyDir, logDir string
}

func measureOverhead(ctx context.Context, l *lab) (err error) {
	o := &overhead{lab: l, emptyDir: filepath.Join(l.dir, "empty"), logDir: filepath.Join(l.dir, "log")}
	if err := errors.Join(
		writeCheckout(ctx, o.emptyDir, map[string]string{recipe.FileName: oneStep(emptyStep, "true")}),
		writeCheckout(ctx, o.logDir, map[string]string{recipe.FileName: oneStep(recipe.StepMake, logCommand), "module.c": "int unused;\n"}),
	); err != nil {
		return err
	}
	if o.peer, err = l.startBuildbot(ctx, map[string]string{"empty": "true", "log": logCommand}); err != nil {
		return err
	}
	defer o.peer.stop()
	if o.farm, err = l.startFarm(ctx, "--slots", "1"); err != nil {
		return err
	}
	defer o.farm.stop()
	if _, err := interleave(ctx, 1, o.emptyBuild, o.peer.builds("empty", 1)); err != nil { // A warm-up.
		return err
	}
	return errors.Join(
		o.compare(ctx, rowVerdict, l.quickRuns(), 5, o.emptyBuild, o.peer.builds("empty", 1)),
		o.compare(ctx, rowQueue, l.runs, 20, o.queue, o.peer.builds("empty", queuedBuilds)),
		o.compare(ctx, rowLog, l.runs, 15, o.longLog, o.peersLongLog),
	)
}

func (o *overhead) compare(ctx context.Context, work string, runs int, factor float64, kiln, peer trial) error {
	if !o.wants(work) {
		return nil
	}
	settle()
	times, err := interleave(ctx, runs, kiln, peer)
	if err != nil {
		return fmt.Errorf("%s: %w", work, err)
	}
	o.add(faster(work, times[0], "Buildbot", times[1], factor))
	return nil
}

func (o *overhead) emptyBuild(ctx context.Context) (time.Duration, error) {
	b, err := o.farm.build(ctx, o.farm.client(), o.emptyDir)
	return b.took, cmp.Or(err, checkRan(b.result, emptyStep))
}

// queue submits through the API, as Buildbot's builds go through its socket: one after the other, of a tree that has been sent.
func (o *overhead) queue(ctx context.Context) (time.Duration, error) {
	request, err := o.emptyRequest(ctx)
	if err != nil {
		return 0, err
	}
	builds, start := kilnv1.NewBuildServiceClient(o.farm.conn), time.Now()
	var ids []uint64
	for range queuedBuilds {
		request.IdempotencyKey = rand.Text()
		reply, err := builds.SubmitBuild(ctx, request)
		if err != nil {
			return 0, err
		}
		ids = append(ids, reply.GetBuild().GetId())
	}
	for _, id := range ids {
		if err := awaitEmptyBuild(ctx, builds, id); err != nil {
			return 0, err
		}
	}
	return time.Since(start), nil
}

func (o *overhead) emptyRequest(ctx context.Context) (*kilnv1.SubmitBuildRequest, error) {
	checkout, err := source.Take(ctx, o.emptyDir, filepath.Join(o.dir, "cache"), tree.DefaultLimit)
	if err != nil {
		return nil, err
	}
	return &kilnv1.SubmitBuildRequest{
		Source: checkout.Source(), Project: recipe.Detect(os.DirFS(o.emptyDir), filepath.Base(o.emptyDir)),
		Recipe: &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Text: []byte(oneStep(emptyStep, "true"))}},
	}, nil
}

func awaitEmptyBuild(ctx context.Context, builds kilnv1.BuildServiceClient, id uint64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := builds.WatchBuild(ctx, &kilnv1.WatchBuildRequest{Id: id})
	var update *kilnv1.WatchBuildResponse
	for err == nil && !update.GetBuild().GetState().Ended() {
		update, err = stream.Recv()
	}
	if err != nil {
		return err
	} else if state := update.GetBuild().GetState(); state != kilnv1.State_STATE_PASSED {
		return fmt.Errorf("build %d is %s", id, state.Word())
	}
	return checkRan(update.GetBuild().GetJobs()[0].LastAttempt().GetResult(), emptyStep)
}

func (o *overhead) longLog(ctx context.Context) (time.Duration, error) {
	b, err := o.farm.build(ctx, o.farm.client(), "--clean", o.logDir)
	if err != nil {
		return 0, err
	}
	log, err := o.farm.log(ctx, b)
	lines, warnings := bytes.Count(log, []byte(" "+logLine+"\n")), b.result.GetWarnings().GetCount()
	if err == nil && (lines != logLines || warnings != 1) {
		err = fmt.Errorf("kiln has stored %d lines of %d, and found %d warnings of 1", lines, logLines, warnings)
	}
	return b.took, err
}

func (o *overhead) peersLongLog(ctx context.Context) (time.Duration, error) {
	took, err := o.peer.builds("log", 1)(ctx)
	return took, cmp.Or(err, o.peer.checkLines(ctx, logLines))
}
