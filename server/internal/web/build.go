package web

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

type buildView struct {
	buildRow
	MayChange bool
	// IsCancelling is true while jobs that were cancelled have yet to stop.
	IsCancelling bool
	History      string
	// Causes go on top, and the other findings below.
	Causes, Findings []findingCard
	NewWarnings      []newWarnings
	StepNames        []string
	JobRows          []jobRow
	Tests            []jobTests
	Timeline         timeline
}

type findingCard struct {
	*kilnv1.Finding
	Reach string
	Logs  []link
	// MoreLogs counts the jobs that have no link in Logs.
	MoreLogs int
	// Seen leads to the builds that have had the failure. It is empty if no other has.
	Seen link
}

type newWarnings struct {
	Since    uint64
	Warnings []*kilnv1.Warning
}

type jobRow struct {
	*kilnv1.Job
	Attempt            *kilnv1.Attempt
	Log, Why, Forecast string
	Took               time.Duration
	// Cells has one for each of the build's steps; that of a step which the job lacks is empty.
	Cells      []stepCell
	JobDetails []string
}

// Columns counts those after the name.
func (r jobRow) Columns() int { return len(r.Cells) + 3 }

type stepCell struct {
	describe.Span
	Log string
}

func serveBuild(v *visit) error {
	reply, err := v.api.GetBuild(v.ctx, &kilnv1.GetBuildRequest{Id: v.id()})
	if err != nil {
		return err
	}
	b := reply.GetBuild()
	body := buildView{buildRow: newBuildRow(v, b), StepNames: stepNames(b), Timeline: timelineOf(b, v.now),
		IsCancelling: !b.GetState().Ended() && slices.ContainsFunc(b.GetJobs(), func(j *kilnv1.Job) bool { return j.GetCancelledBy() != "" }),
		MayChange:    v.may(kilnv1.BuildService_CancelBuild_FullMethodName) && auth.MayChange(v.caller, b)}
	if body.Tests, err = testsOf(v, b); err != nil {
		return err
	}
	if isOfBranch(b) {
		body.History = branchOf(b).URL()
	}
	body.JobRows = each(b.GetJobs(), func(j *kilnv1.Job) jobRow { return newJobRow(v, b, j, body.StepNames) })
	for _, g := range describe.Groups(b) {
		if card := cardOf(b, g); g.IsRoot {
			card.Seen = sightings(v, b.GetRecipeName(), g.Finding.GetFingerprint())
			body.Causes = append(body.Causes, card)
		} else {
			body.Findings = append(body.Findings, card)
		}
	}
	bySince := describe.NewWarnings(b)
	body.NewWarnings = each(slices.Sorted(maps.Keys(bySince)), func(since uint64) newWarnings { return newWarnings{since, bySince[since]} })
	p := page{Template: "build", Title: fmt.Sprintf("%s Build %d, %s", glyphs[b.GetState().Word()], b.GetId(), b.GetRecipeName()), Section: "/", Body: body}
	if !b.GetState().Ended() {
		p.Refresh = time.Second
	}
	return v.show(p)
}

// cardOf links to a finding's line in each job's log, which differs from job to job.
func cardOf(b *kilnv1.Build, g *describe.Group) findingCard {
	const maxLinks = 8
	card := findingCard{Finding: g.Finding, Reach: g.Reach(b), MoreLogs: max(0, len(g.Jobs)-maxLinks)}
	for _, j := range g.Jobs[:min(len(g.Jobs), maxLinks)] {
		findings := describe.Attempt(j).GetResult().GetFindings()
		own := findings[slices.IndexFunc(findings, func(f *kilnv1.Finding) bool { return f.GetFingerprint() == g.Finding.GetFingerprint() })]
		if line := own.GetLogLine(); line > 0 && logPath(b, j) != "" {
			card.Logs = append(card.Logs, link{fmt.Sprintf("%s, line %d", j.GetName(), line), lineURL(logPath(b, j), int(line))})
		}
	}
	return card
}

// stepNames merges those of all jobs, each after the one that it follows in its own job.
func stepNames(b *kilnv1.Build) (names []string) {
	for _, j := range b.GetJobs() {
		next := 0
		for _, step := range describe.Steps(j) {
			if known := slices.Index(names, step.GetName()); known >= 0 {
				next = known
			} else {
				names = slices.Insert(names, next, step.GetName())
			}
			next++
		}
	}
	return names
}

func newJobRow(v *visit, b *kilnv1.Build, j *kilnv1.Job, steps []string) jobRow {
	row := jobRow{Job: j, Attempt: describe.Attempt(j), Log: logPath(b, j), Why: describe.Reason(j, v.now), Forecast: describe.ForecastOf(j, v.now).String(),
		Took: describe.RunTime(j, v.now), Cells: make([]stepCell, len(steps)), JobDetails: describe.JobDetails(j)}
	if j.GetState() == kilnv1.State_STATE_FAILED && describe.RootCause(j) != nil {
		row.Why = "" // That is on top, and the grid shows the step.
	}
	for _, span := range describe.Spans(b, j, v.now) {
		if span.Step == nil {
			continue
		}
		cell := stepCell{Span: span}
		if span.Timed && row.Log != "" {
			cell.Log = row.Log + "&step=" + url.QueryEscape(span.Name)
		}
		row.Cells[slices.Index(steps, span.Name)] = cell
	}
	return row
}

func buildPath(id uint64) string { return fmt.Sprint("/builds/", id) }

func cancelBuild(v *visit) (outcome, error) {
	reply, err := v.api.CancelBuild(v.ctx, &kilnv1.CancelBuildRequest{Id: v.id()})
	notice := fmt.Sprintf("Build %d is cancelled.", v.id())
	if state := reply.GetBuild().GetState(); !state.Ended() {
		notice += " Its jobs are being stopped."
	} else if state != kilnv1.State_STATE_CANCELLED {
		notice = fmt.Sprintf("Build %d has ended as %s.", v.id(), state.Word())
	}
	return outcome{buildPath(v.id()), notice}, err
}

func retryBuild(v *visit) (outcome, error) {
	request := &kilnv1.RetryBuildRequest{Id: v.id(), Clean: v.text("clean") != ""}
	if key := v.text("key"); key != "" {
		request.IdempotencyKey = key + v.text("clean")
	}
	reply, err := v.api.RetryBuild(v.ctx, request)
	id := reply.GetBuild().GetId()
	return outcome{buildPath(id), fmt.Sprintf("Build %d is queued, as a retry of build %d.", id, v.id())}, err
}
