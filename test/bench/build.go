//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// build is a run of `kiln build` with one job.
type build struct {
	id uint64
	// took is the command's time, from its start to its exit.
	took   time.Duration
	result *kilnv1.Result
}

// build runs `kiln build`, and fails unless that passes.
func (f *farm) build(ctx context.Context, client shell, args ...string) (build, error) {
	b, err := f.buildToVerdict(ctx, client, args...)
	if err != nil || b.passed() {
		return b, err
	}
	log, err := f.log(ctx, b)
	return b, errors.Join(fmt.Errorf("build %d %s:\n%s", b.id, b.verdict(), lastOutput(log)), err)
}

// buildToVerdict runs `kiln build`, which may pass or fail.
func (f *farm) buildToVerdict(ctx context.Context, client shell, args ...string) (build, error) {
	return f.submit(ctx, client, "build", args...)
}

// submit runs `kiln build` or `kiln test`.
func (f *farm) submit(ctx context.Context, client shell, verb string, args ...string) (build, error) {
	stdout, took, err := client.timed(ctx, slices.Concat([]string{f.binary, verb, "--json"}, args)...)
	if err != nil && !exitedWith(err, 1) {
		return build{}, err
	}
	var printed struct {
		ID uint64 `json:"id,string"`
	}
	if jsonErr := json.Unmarshal(stdout, &printed); jsonErr != nil {
		return build{}, errors.Join(err, jsonErr)
	}
	reply, err := kilnv1.NewBuildServiceClient(f.conn).GetBuild(ctx, &kilnv1.GetBuildRequest{Id: printed.ID})
	if err != nil {
		return build{}, err
	}
	return build{printed.ID, took, reply.GetBuild().GetJobs()[0].LastAttempt().GetResult()}, nil
}

func (b build) passed() bool { return b.result.GetState() == kilnv1.State_STATE_PASSED }

// verdict returns the build's state, with the name of the step that failed, if any.
func (b build) verdict() string {
	for _, step := range b.result.GetSteps() {
		if step.GetState() == kilnv1.StepState_STEP_STATE_FAILED {
			return "failed in " + step.GetName()
		}
	}
	return b.result.GetState().Word()
}

// download puts what a build has installed below dir, in place of what was there.
func (f *farm) download(ctx context.Context, b build, dir string) error {
	if err := disk.RemoveAll(dir); err != nil {
		return err
	}
	_, err := f.client().run(ctx, f.binary, "get", fmt.Sprint(b.id), "-o", dir)
	return err
}

// buildAndCheckLog is like build, but also fails unless the stored log contains the given words.
func (f *farm) buildAndCheckLog(ctx context.Context, client shell, words string, args ...string) (build, error) {
	b, err := f.build(ctx, client, args...)
	if err != nil {
		return b, err
	}
	log, err := f.log(ctx, b)
	if err == nil && !bytes.Contains(log, []byte(words)) {
		err = fmt.Errorf("the log of build %d lacks %q:\n%s", b.id, words, lastOutput(log))
	}
	return b, err
}

func (f *farm) log(ctx context.Context, b build) ([]byte, error) {
	return f.client().run(ctx, f.binary, "logs", fmt.Sprint(b.id))
}

// checkRan fails unless a step's process has run and passed.
func checkRan(result *kilnv1.Result, step string) error {
	if !slices.ContainsFunc(result.GetSteps(), func(s *kilnv1.Step) bool {
		return s.GetName() == step && s.GetState() == kilnv1.StepState_STEP_STATE_PASSED
	}) {
		return fmt.Errorf("%s has not run: %v", step, result.GetSteps())
	}
	return nil
}

// timeBreakdown lists the times that `kiln show` prints, and the rest of the command's time.
func (b build) timeBreakdown() string {
	var parts []string
	rest := b.took
	add := func(name string, d *durationpb.Duration) {
		if took := d.AsDuration(); took > 0 {
			parts, rest = append(parts, name+" "+format(took)), rest-took
		}
	}
	add("sync", b.result.GetOverhead().GetSync())
	add("reuse", b.result.GetOverhead().GetReuse())
	for _, step := range b.result.GetSteps() {
		add(step.GetName(), step.GetDuration())
	}
	add("upload", b.result.GetOverhead().GetUpload())
	text := fmt.Sprintf("of %s, %s", format(b.took), strings.Join(append(parts, "all else "+format(rest)), ", "))
	if cache := b.result.GetCompilerCache(); cache != nil {
		text += fmt.Sprintf("; ccache had %d hits and %d misses", cache.GetHits(), cache.GetMisses())
	}
	return text + "."
}
