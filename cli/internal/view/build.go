package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Builds writes a row for each build.
func Builds(out *term.Stream, builds []*kilnv1.Build) {
	out.Table([]string{"ID", "STATE", "RECIPE", "SOURCE", "OWNER", "JOBS", "TIME", "STARTED"}, Each(builds, func(b *kilnv1.Build) []string {
		return []string{ID(b.GetId()), state(out, b.GetState()), describe.Recipe(b), describe.Source(b), b.GetOwner(), describe.Tally(b),
			prose.Duration(describe.BuildTime(b, time.Now())), humanize.Time(b.GetCreatedAt().AsTime())}
	}))
}

// Verdict writes the last line of a build.
func Verdict(out *term.Stream, b *kilnv1.Build) {
	said := map[string]bool{}
	for _, j := range b.GetJobs() {
		if attempt := describe.Attempt(j); describe.Exposure(attempt) != "" && !said[attempt.GetNode()] {
			said[attempt.GetNode()] = true
			out.Linef("%s On %s, a job runs %s.", out.Paint(term.Yellow, "Warning:"), attempt.GetNode(), term.OneLine(describe.Exposure(attempt), false))
		}
	}
	line := fmt.Sprintf("Build %d %s in %s", b.GetId(), state(out, b.GetState()), prose.Duration(describe.BuildTime(b, time.Now())))
	if len(b.GetJobs()) > 1 {
		line += ": " + describe.Tally(b)
	}
	if emulated := emulatedArches(b); emulated != "" {
		line += ", with " + emulated + " emulated"
	}
	out.Linef("%s.", line)
}

func emulatedArches(b *kilnv1.Build) string {
	var arches []string
	for _, j := range b.GetJobs() {
		if describe.Attempt(j) != nil {
			arches = append(arches, describe.EmulatedArches(j)...)
		}
	}
	arches = slices.Compact(slices.Sorted(slices.Values(arches)))
	return strings.Join(arches, " and ")
}

// Summary writes a row for each job of a build that has ended.
func Summary(out *term.Stream, b *kilnv1.Build) {
	out.Table(nil, Each(b.GetJobs(), func(j *kilnv1.Job) []string {
		return []string{out.Paint(term.Bold, j.GetName()), state(out, j.GetState()), place(j), jobTime(j, time.Now()), outcome(out, j)}
	}))
}

func jobTime(j *kilnv1.Job, now time.Time) string {
	if attempt := describe.Attempt(j); attempt != nil {
		return prose.Duration(describe.RunTime(j, now))
	}
	return ""
}

// outcome says why a job did not pass, or else where its time went, as far as that fits a row.
func outcome(out *term.Stream, j *kilnv1.Job) string {
	var ran, reused []string
	if tests := describe.Tests(j); tests != "" && j.GetReason() != "" {
		return j.GetReason() + " (" + tests + ")"
	} else if tests != "" {
		ran = append(ran, tests)
	} else if j.GetReason() != "" {
		return j.GetReason()
	}
	for _, step := range describe.Steps(j) {
		if step.GetState() == kilnv1.StepState_STEP_STATE_PASSED && step.GetDuration().AsDuration() >= time.Second {
			ran = append(ran, step.GetName()+" "+prose.Duration(step.GetDuration().AsDuration()))
		} else if step.GetState() == kilnv1.StepState_STEP_STATE_REUSED {
			reused = append(reused, step.GetName())
		}
	}
	if count := describe.Attempt(j).GetResult().GetWarnings().GetCount(); count > 0 {
		ran = append(ran, english.Plural(int(count), "warning", ""))
	}
	if reused != nil {
		ran = append(ran, "reused "+strings.Join(reused, ", "))
	}
	return out.Paint(term.Faint, strings.Join(ran, ", "))
}

// Details writes all that is known of a build.
func Details(out *term.Stream, b *kilnv1.Build) {
	out.Linef("Build %d: %s", b.GetId(), state(out, b.GetState()))
	facts := [][]string{
		{"Recipe", describe.Recipe(b)}, {"Source", describe.Source(b)}, {"Owner", b.GetOwner()},
		{"Started", b.GetCreatedAt().AsTime().Local().Format(time.DateTime) + ", " + humanize.Time(b.GetCreatedAt().AsTime())},
		{"Time", prose.Duration(describe.BuildTime(b, time.Now()))},
	}
	if b.GetPriority() != 0 {
		facts = append(facts, []string{"Priority", fmt.Sprintf("%+d", b.GetPriority())})
	}
	if b.GetRetryOf() != 0 {
		facts = append(facts, []string{"Retry of", ID(b.GetRetryOf())})
	}
	if b.GetPinnedBy() != "" {
		facts = append(facts, []string{"Pinned by", b.GetPinnedBy()})
	}
	if parts := RemovedParts(b); parts != "" {
		facts = append(facts, []string{"No longer kept", parts})
	}
	indented(out, facts)
	for _, j := range b.GetJobs() {
		out.Linef("")
		jobDetails(out, b, j, time.Now())
	}
	if HasFindings(b) {
		out.Linef("")
		BuildFindings(out, b, "", true)
	}
}

func jobDetails(out *term.Stream, b *kilnv1.Build, j *kilnv1.Job, now time.Time) {
	heading := out.Paint(term.Bold, j.GetName()) + ": " + state(out, j.GetState())
	if describe.Attempt(j) != nil {
		heading += " on " + place(j) + ", " + jobTime(j, now)
	}
	out.Linef("%s", withReason(heading, describe.ForecastOf(j, now).String()))
	if j.GetReason() != "" {
		out.Linef("  %s", describe.Reason(j, now))
	}
	for _, line := range describe.JobDetails(j) {
		out.Linef("  %s", line)
	}
	if exposure := describe.Exposure(describe.Attempt(j)); exposure != "" {
		out.Linef("  %s It runs %s.", out.Paint(term.Yellow, "Warning:"), term.OneLine(exposure, false))
	}
	indented(out, timeRows(out, b, j, now))
}

func indented(out *term.Stream, rows [][]string) {
	for _, line := range out.Align(rows) {
		out.Linef("  %s", line)
	}
}
