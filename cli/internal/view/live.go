package view

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const frameTime = 100 * time.Millisecond

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// LiveProgress keeps a row for each job up to date on a terminal.
type LiveProgress struct {
	out     *term.Stream
	closed  chan struct{}
	drawing sync.WaitGroup

	mu        sync.Mutex
	region    term.Region
	build     *kilnv1.Build
	lastLines map[string][]byte
	gauges    gauges
	// ahead is how far the coordinator's clock is ahead of this machine's.
	ahead time.Duration
}

// NewLiveProgress draws until Close.
func NewLiveProgress(out *term.Stream) *LiveProgress {
	p := &LiveProgress{out: out, region: term.Region{Stream: out}, closed: make(chan struct{}), gauges: gauges{}}
	p.drawing.Go(func() {
		for frame, ticks := 0, time.Tick(frameTime); ; frame++ {
			select {
			case <-ticks:
				p.draw(frame)
			case <-p.closed:
				return
			}
		}
	})
	return p
}

// Observe implements Progress.
func (p *LiveProgress) Observe(update *kilnv1.WatchBuildResponse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.build, p.lastLines, p.ahead = cmp.Or(update.GetBuild(), p.build), update.GetLastLines(), time.Until(update.GetNow().AsTime())
}

// Notice implements Progress.
func (p *LiveProgress) Notice(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.region.Draw()
	p.out.Linef("%s", text)
}

// Close takes the rows away.
func (p *LiveProgress) Close() {
	close(p.closed)
	p.drawing.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.region.Draw()
}

func (p *LiveProgress) draw(frame int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	jobs := p.build.GetJobs()
	if _, height := p.out.Size(); len(jobs) >= height { // Those that do not fit should be the dull ones.
		interest := map[kilnv1.State]int{kilnv1.State_STATE_RUNNING: 2, kilnv1.State_STATE_FAILED: 1}
		jobs = slices.SortedStableFunc(slices.Values(jobs), func(a, b *kilnv1.Job) int { return interest[b.GetState()] - interest[a.GetState()] })
	}
	p.region.Draw(p.out.Align(Each(jobs, func(j *kilnv1.Job) []string { return p.row(j, frame) }))...)
}

func (p *LiveProgress) row(j *kilnv1.Job, frame int) []string {
	now := time.Now().Add(p.ahead)
	mark, status, detail := " ", state(p.out, j.GetState()), describe.Reason(j, now)
	if j.GetState() == kilnv1.State_STATE_RUNNING {
		mark = p.out.Paint(term.Cyan, string(spinner[frame%len(spinner)]))
		status = p.out.Paint(term.Cyan, cmp.Or(StepIn(j, kilnv1.StepState_STEP_STATE_RUNNING).GetName(), "syncing"))
		detail = term.OneLine(string(p.lastLines[j.GetName()]), false)
	}
	if failed := describe.Attempt(j).GetResult().GetFailedTests(); len(failed) > 0 {
		detail = p.out.Paint(term.Red, term.OneLine(describe.Tests(j)+": "+strings.Join(failed, ", "), false))
	} else if tests := describe.Tests(j); tests != "" && !j.GetState().Ended() {
		detail = tests
	} else if cause := describe.RootCause(j); cause != nil {
		detail = p.out.Paint(term.Red, term.OneLine(cause.GetSummary(), false))
	}
	return []string{mark + " " + p.out.Paint(term.Bold, j.GetName()), describe.Nodes(describe.Attempt(j)), status,
		jobTime(j, now), p.gauges.forecast(j, now).String(), p.out.Paint(term.Faint, detail)}
}
