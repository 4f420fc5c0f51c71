package follow

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/jobselect"
	"github.com/kiln/kiln/cli/internal/term"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// LogPrefix returns the text before each line of a job's log, which is its name if there are several jobs.
func LogPrefix(out *term.Stream, job *kilnv1.Job, jobs []*kilnv1.Job) string {
	if len(jobs) == 1 {
		return ""
	}
	return out.Paint(term.Faint, term.OneLine(job.GetName(), false)+" | ")
}

// PrintLog prints a job's log. A single log goes to a pipe byte for byte, unless GitHub's runner may be reading it.
func PrintLog(ctx context.Context, a *app.App, lines *term.Lines, request *kilnv1.ReadLogRequest) error {
	var w io.Writer = lines
	if out := lines.Stream; lines.Prefix == "" && !out.IsTerminal && (out.IsFile || !out.UnderActions) {
		w = out
	}
	return errors.Join(a.Farm.CopyLog(ctx, w, request), lines.Flush())
}

// Logs prints the log of each attempt that it sees start.
type Logs struct {
	print   func(job *kilnv1.Job, jobs []*kilnv1.Job, build uint64)
	stop    context.CancelFunc
	targets []string
	started map[string]uint32
	group   errgroup.Group
}

// NewLogs returns Logs that print the jobs matching targets to out.
func NewLogs(ctx context.Context, a *app.App, out *term.Stream, targets []string) *Logs {
	ctx, stop := context.WithCancel(ctx)
	f, lock := &Logs{stop: stop, targets: targets, started: map[string]uint32{}}, new(sync.Mutex)
	printed := map[string]chan struct{}{} // A job's next attempt waits for the end of the last one's log.
	f.print = func(job *kilnv1.Job, jobs []*kilnv1.Job, build uint64) {
		request := &kilnv1.ReadLogRequest{Id: build, Job: job.GetName(), Attempt: job.LastAttempt().GetNumber(), Follow: true}
		earlier, done := printed[job.GetName()], make(chan struct{})
		printed[job.GetName()] = done
		f.group.Go(func() error {
			defer close(done)
			if earlier != nil {
				<-earlier
			}
			return PrintLog(ctx, a, &term.Lines{Stream: out, Prefix: LogPrefix(out, job, jobs), Lock: lock}, request)
		})
	}
	return f
}

// Observe starts to print each new attempt, and reports whether all of the chosen jobs have ended.
func (f *Logs) Observe(update *kilnv1.WatchBuildResponse) bool {
	jobs, _ := jobselect.Matching(update.GetBuild(), f.targets) // The targets were checked against this build.
	ended := len(jobs) > 0
	for _, job := range jobs {
		if number := job.LastAttempt().GetNumber(); number > f.started[job.GetName()] {
			f.started[job.GetName()] = number
			f.print(job, jobs, update.GetBuild().GetId())
		}
		ended = ended && job.GetState().Ended()
	}
	return ended
}

// Wait waits for the logs to end, unless following the build failed with err.
func (f *Logs) Wait(err error) error {
	defer f.stop()
	if err != nil {
		f.stop()
	}
	return cmp.Or(err, f.group.Wait())
}
