package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/logview"
)

const (
	windowLines = 1000
	// leadLines are shown before the one that a link names.
	leadLines  = 200
	maxMatches = 500
)

type logPage struct {
	Build   *kilnv1.Build
	Job     *kilnv1.Job
	Attempt *kilnv1.Attempt
	// URL is the page's address with no position, and RawURL that of the plain text.
	URL, RawURL string
	Running     bool
	Total       int
	Lines       []logview.Line
	// Target is the line that the address names, or 0.
	Target int
	Search string
	// Earlier and Later are empty at the ends.
	Earlier, Later string
	// Marks has the severity of each line that a finding is about.
	Marks map[int]string
}

// logPath is empty for a job that has no log.
func logPath(b *kilnv1.Build, j *kilnv1.Job) string {
	if describe.Attempt(j) == nil || b.GetRemoved().GetLogs() {
		return ""
	}
	return fmt.Sprintf("%s/log?job=%s", buildPath(b.GetId()), url.QueryEscape(j.GetName()))
}

func lineURL(log string, line int) string { return fmt.Sprintf("%s&line=%d#L%[2]d", log, line) }

// LineURL links to a line of this log.
func (p logPage) LineURL(line int) string { return lineURL(p.URL, line) }

// FindingURL links to a finding's line.
func (p logPage) FindingURL(f *kilnv1.Finding) string { return p.LineURL(int(f.GetLogLine())) }

// requestedAttempt finds the attempt that the URL names. The default is the last attempt of the first job.
func requestedAttempt(v *visit) (p logPage, err error) {
	reply, err := v.api.GetBuild(v.ctx, &kilnv1.GetBuildRequest{Id: v.id()})
	if err != nil {
		return p, err
	}
	p.Build = reply.GetBuild()
	name := cmp.Or(v.text("job"), p.Build.GetJobs()[0].GetName())
	p.Job = jobNamed(p.Build, name)
	attempts := p.Job.GetAttempts()
	number := cmp.Or(v.number("attempt"), len(attempts))
	if number < 1 || number > len(attempts) {
		return p, status.Errorf(codes.NotFound, "build %d has no such log of a job %q; the job may not have started", v.id(), name)
	}
	query := url.Values{"job": {name}, "attempt": {fmt.Sprint(number)}}.Encode()
	p.Attempt, p.URL, p.RawURL = attempts[number-1], buildPath(v.id())+"/log?"+query, buildPath(v.id())+"/log.txt?"+query
	p.Running = !p.Job.GetState().Ended() // The page of a lost attempt goes on, to link to the next.
	return p, nil
}

func serveLog(v *visit) error {
	p, err := requestedAttempt(v)
	if err != nil {
		return err
	}
	log, err := v.indexes.of(p.key()).Open(logSource(v, p.key()))
	if err != nil {
		return err
	}
	p.Total, p.Search, p.Marks = log.Lines, v.text("q"), map[int]string{}
	for _, f := range slices.Backward(p.Attempt.GetResult().GetFindings()) {
		p.Marks[int(f.GetLogLine())] = f.GetSeverity().Word()
	}
	if p.Search != "" {
		err = searchLog(v, &p, log)
	} else {
		err = readLog(v, &p, log)
	}
	if err != nil {
		return err
	}
	return v.show(page{Template: "log", Title: fmt.Sprintf("%s, build %d", p.Job.GetName(), v.id()), Section: "/", Body: p})
}

func searchLog(v *visit, p *logPage, log logview.Log) error {
	const longest = 500
	if len(p.Search) > longest {
		return status.Errorf(codes.InvalidArgument, "a search has at most %d bytes", longest)
	}
	found, err := log.Search(p.Search, v.number("from"), maxMatches+1)
	if p.Lines = logview.Fit(found[:min(len(found), maxMatches)], 0); len(p.Lines) < len(found) {
		p.Later = v.urlWith("from", fmt.Sprint(found[len(p.Lines)].Number))
	}
	return err
}

// readLog shows the end, unless the address names a place.
func readLog(v *visit, p *logPage, log logview.Log) (err error) {
	steps := p.Attempt.GetResult().GetSteps()
	p.Target = min(v.number("line"), log.Lines)
	if i := slices.IndexFunc(steps, func(s *kilnv1.Step) bool { return s.GetName() == v.text("step") }); i >= 0 {
		if p.Target, err = log.LineAt(steps[i].GetLogStart()); err != nil {
			return err
		}
	}
	from, to, wanted := logWindow(v, p.Target, log.Lines)
	lines, err := log.Window(from, to-from+1)
	if err != nil || len(lines) == 0 {
		return err
	}
	p.Lines = logview.Fit(lines, wanted-from)
	if first := p.Lines[0].Number; first > 1 {
		p.Earlier = fmt.Sprint(p.URL, "&to=", first-1)
	}
	if last := p.Lines[len(p.Lines)-1].Number; last < log.Lines {
		p.Later = fmt.Sprint(p.URL, "&from=", last+1)
	}
	return nil
}

// logWindow returns the lines to read, and the one of them that has to be shown.
func logWindow(v *visit, target, total int) (from, to, wanted int) {
	if from = min(v.number("from"), total); from > 0 {
		return from, min(from+windowLines-1, total), from
	}
	to = min(cmp.Or(v.number("to"), total), total)
	if target > 0 {
		to = min(max(1, target-leadLines)+windowLines-1, total)
	}
	return max(1, to-windowLines+1), to, cmp.Or(target, to)
}

func serveRawLog(v *visit) error {
	p, err := requestedAttempt(v)
	if err != nil {
		return err
	}
	next, stop := logSource(v, p.key())(0)
	defer stop()
	return v.download(http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, func() ([]byte, error) {
		_, data, err := next()
		return data, err
	})
}
