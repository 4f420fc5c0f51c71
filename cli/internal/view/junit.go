package view

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// longestFindings keeps the report of 256 failed jobs below the 30 MB that GitLab reads.
const longestFindings = 8 << 10

type junitReport struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Skipped    int             `xml:"skipped,attr"`
	Time       string          `xml:"time,attr"`
	Timestamp  string          `xml:"timestamp,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	// Flaky is Maven's way to report a test that passed when it was tried again.
	Flaky *junitProblem `xml:"flakyFailure"`
	// Output holds nothing that a job wrote: Jenkins and GitLab attach the files that it names.
	Output string `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	// Text repeats the message, which GitLab does not show.
	Text string `xml:",chardata"`
}

// JUnit returns a report with a test case for each job, and then for each test. tails has the last lines of the failed jobs, by name.
func JUnit(b *kilnv1.Build, tree Tree, tails map[string][]string, tests []JobTest) ([]byte, error) {
	now := time.Now()
	suite := junitSuite{
		Name: b.GetRecipeName(), Tests: len(b.GetJobs()) + len(tests), Time: junitSeconds(describe.BuildTime(b, now)),
		Timestamp:  b.GetCreatedAt().AsTime().Format("2006-01-02T15:04:05"),
		Properties: []junitProperty{{"build", ID(b.GetId())}, {"source", describe.Source(b)}},
	}
	for _, j := range b.GetJobs() {
		// Jenkins takes what comes before the last dot for a package.
		c := junitCase{Class: "kiln." + strings.ReplaceAll(b.GetRecipeName(), ".", "_"), Name: j.GetName(),
			Time: junitSeconds(describe.RunTime(j, now)), Output: stepList(b, j)}
		switch j.GetState() {
		case kilnv1.State_STATE_PASSED:
		case kilnv1.State_STATE_FAILED:
			c.Failure, c.File = junitFailure(j, tree, tails[j.GetName()]), tree.place(describe.RootCause(j).GetFile(), describe.RootCause(j).GetLine())
			suite.Failures++
		case kilnv1.State_STATE_SKIPPED:
			c.Skipped = &junitProblem{Message: j.GetReason(), Text: j.GetReason()}
			suite.Skipped++
		default:
			message := term.OneLine(withReason("no verdict: "+j.GetState().Word(), j.GetReason()), false)
			c.Error = &junitProblem{Message: message, Type: j.GetState().Word(), Text: message}
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, test := range tests {
		suite.addTest(b, test)
	}
	report, err := xml.MarshalIndent(junitReport{Suite: suite}, "", "  ") // It replaces the characters that XML forbids.
	return fmt.Appendf(nil, "%s%s\n", xml.Header, report), err
}

// addTest reports a flaky test as failed only if its job failed, so that the report agrees with the verdict.
func (s *junitSuite) addTest(b *kilnv1.Build, test JobTest) {
	noDots := strings.NewReplacer(".", "_").Replace
	c := junitCase{Class: "kiln." + noDots(b.GetRecipeName()) + "." + noDots(test.Job), Name: term.OneLine(test.GetName(), false), Time: junitSeconds(test.GetDuration().AsDuration())}
	problem := &junitProblem{Message: withReason(test.GetState().Word(), describe.TestRemark(test.TestResult)), Text: term.Clean(test.GetOutput(), false)}
	switch {
	case test.GetState() == kilnv1.TestState_TEST_STATE_SKIPPED:
		c.Skipped = problem
		s.Skipped++
	case test.GetFailedRuns() == 0:
	case test.GetState() == kilnv1.TestState_TEST_STATE_FLAKY &&
		slices.ContainsFunc(b.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == test.Job && j.GetState() == kilnv1.State_STATE_PASSED }):
		c.Flaky = problem
	default:
		c.Failure = problem
		s.Failures++
	}
	s.Cases = append(s.Cases, c)
}

func junitFailure(j *kilnv1.Job, tree Tree, tail []string) *junitProblem {
	var findings strings.Builder
	Findings(&term.Stream{Writer: &findings}, describe.Attempt(j).GetResult().GetFindings(), tree.Dir)
	text := j.GetReason() + "\n\n" + clip(findings.String(), longestFindings)
	if len(tail) > 0 {
		text += "The end of the step's output:\n" + strings.Join(tail, "\n") + "\n"
	}
	return &junitProblem{Message: term.OneLine(cmp.Or(describe.RootCause(j).GetSummary(), j.GetReason()), false), Type: describe.RootCause(j).GetKind(), Text: term.Clean(text, false)}
}

func stepList(b *kilnv1.Build, j *kilnv1.Job) string {
	if describe.Attempt(j) == nil {
		return ""
	}
	list := fmt.Sprintf("Build %d on %s\n", b.GetId(), place(j))
	for _, step := range describe.Steps(j) {
		list += fmt.Sprintf("%s: %s, %s\n", step.GetName(), step.GetState().Word(), prose.Duration(step.GetDuration().AsDuration()))
	}
	return list
}

func junitSeconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
