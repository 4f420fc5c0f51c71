package follow

import (
	"bytes"
	"context"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Conclude writes the summary of a build that has ended.
func (f *Follower) Conclude(ctx context.Context, build *kilnv1.Build, withTails bool) {
	const maxTails = 3
	tails := 0
	for _, job := range build.GetJobs() {
		// Where no rule has named the cause, the user needs the output itself.
		findings := job.LastAttempt().GetResult().GetFindings()
		unexplained := len(findings) == 0 || findings[0].GetKind() == finding.Unknown
		if step := view.StepIn(job, kilnv1.StepState_STEP_STATE_FAILED); step != nil && unexplained && withTails && tails < maxTails {
			f.printTail(ctx, build, job, step)
			tails++
		}
	}
	view.BuildFindings(f.Out, build, f.TreeDir, false)
	view.Summary(f.Out, build)
	view.Verdict(f.Out, build)
}

// printTail shows how a failed step ended.
func (f *Follower) printTail(ctx context.Context, build *kilnv1.Build, job *kilnv1.Job, step *kilnv1.Step) {
	lines := f.tail(ctx, build, job, step)
	if len(lines) == 0 {
		return
	}
	f.Out.Linef("%s %s", f.Out.Paint(term.Bold, job.GetName()+": the end of "+step.GetName()),
		f.Out.Paint(term.Faint, "(all of it: kiln logs "+shellquote.Join(view.ID(build.GetId()), "-t", job.GetName())+")"))
	for _, line := range lines {
		f.Out.Linef("  %s", line)
	}
	f.Out.Linef("")
}

// tail returns the last lines of a step's output, if they can be had.
func (f *Follower) tail(ctx context.Context, build *kilnv1.Build, job *kilnv1.Job, step *kilnv1.Step) []string {
	const maxLines, maxBytes, longestLine = 25, 32 << 10, 500
	start := max(step.GetLogStart(), step.GetLogEnd()-maxBytes)
	var log bytes.Buffer
	request := &kilnv1.ReadLogRequest{Id: build.GetId(), Job: job.GetName(), Attempt: job.LastAttempt().GetNumber(), Offset: start}
	if err := f.Farm.CopyLog(ctx, &log, request); err != nil || start >= step.GetLogEnd() {
		return nil // The verdict stands without it.
	}
	log.Truncate(min(log.Len(), int(step.GetLogEnd()-start)))
	lines := strings.Split(strings.TrimRight(log.String(), "\r\n"), "\n")
	return view.Each(lines[max(0, len(lines)-maxLines):], func(line string) string { return line[:min(len(line), longestLine)] })
}
