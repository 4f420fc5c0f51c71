package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ReportTests makes a finding of each of the first tests that did not pass, and puts what they printed into the log.
// If the step has passed all the same, the findings are warnings.
func (in *Inspector) ReportTests(results []*kilnv1.TestResult, hasFailed bool, wasCutOff func(*kilnv1.TestResult) bool) {
	const most = 20
	culprits := kilnv1.FailedTests(results)
	for _, test := range culprits[:min(len(culprits), most)] {
		f := in.testFinding("test", test)
		if hasFailed {
			in.failedTests = append(in.failedTests, f)
			if !wasCutOff(test) {
				in.endedTests = append(in.endedTests, f)
			}
		} else {
			f.Severity = finding.Warning
			in.findings = append(in.findings, f)
		}
		in.Log.Notef("%s", f.GetSummary())
		for line := range strings.Lines(test.GetOutput()) {
			in.Log.Notef("| %s", strings.TrimRight(line, "\r\n"))
		}
	}
	if len(culprits) > most {
		in.Log.Notef("%s did not pass; 'kiln show --tests' has them all", english.Plural(len(culprits)-most, "more test", ""))
	}
}

func (in *Inspector) testFinding(noun string, test *kilnv1.TestResult) *kilnv1.Finding {
	name := joblog.PlainLine(test.GetName())
	summary := fmt.Sprintf("The %s %s failed.", noun, name)
	if test.GetState() == kilnv1.TestState_TEST_STATE_FLAKY {
		summary = fmt.Sprintf("The %s %s is flaky: it failed in %d of %d runs.", noun, name, test.GetFailedRuns(), test.GetRuns())
	} else if test.GetSignal() != "" {
		summary = fmt.Sprintf("The %s %s crashed, with %s.", noun, name, test.GetSignal())
	}
	return &kilnv1.Finding{Kind: finding.TestFailure, Severity: finding.Error, Subject: name, Summary: summary, Evidence: evidenceOf(test.GetOutput()),
		Remedy:      "'kiln show --tests' has more of its output, and 'kiln test --failed' runs only the failed tests again.",
		Fingerprint: finding.Fingerprint(finding.TestFailure, name, test.GetSignal())}
}

// evidenceOf returns the last lines that a test printed, and the innermost frames of its backtrace.
func evidenceOf(output string) []string {
	const lastLines, frames = 10, 6
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if top := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "#0 ") }); top >= 0 {
		lines = lines[:min(len(lines), top+frames)]
	}
	return printableLines(lines[max(0, len(lines)-lastLines):])
}

// withFailedTests puts the tests' own findings in the place of those that the log gives for them.
func (in *Inspector) withFailedTests(causes []*kilnv1.Finding) []*kilnv1.Finding {
	if len(in.failedTests) == 0 {
		return causes
	}
	isOutdone := func(f *kilnv1.Finding) bool {
		return f.GetKind() == finding.TestFailure || f.GetKind() == finding.Unknown
	}
	at := slices.IndexFunc(causes, isOutdone)
	if at < 0 {
		at = len(causes)
	}
	return slices.Insert(slices.DeleteFunc(causes, isOutdone), at, in.failedTests...)
}

// FailForNoTests returns the failure of a step that has not run the tests that it should have, and makes its finding.
func (in *Inspector) FailForNoTests(reason, remedy string) error {
	reason = joblog.PlainLine(reason)
	in.findings = append(in.findings, &kilnv1.Finding{Kind: finding.NoTests, Severity: finding.Error, Subject: recipe.StepCheck, Summary: prose.Sentence(reason), Remedy: remedy,
		Fingerprint: finding.Fingerprint(finding.NoTests, reason)})
	return &verdict.Failure{Reason: reason, Kind: finding.NoTests}
}

// ReportRun makes the finding for a run that has failed with err, or that has passed only in a retry.
func (in *Inspector) ReportRun(result *kilnv1.TestResult, err error) {
	if result.GetFailedRuns() == 0 {
		return
	}
	f := in.testFinding("run", result)
	f.Remedy = "Its log says which node printed what. 'kiln test --failed' runs it again, and 'kiln shell' joins it while it runs."
	if err != nil {
		in.failedTests = append(in.failedTests, f)
	} else {
		f.Severity = finding.Warning
		in.findings = append(in.findings, f)
	}
}

// AdoptFailure returns the failure of a run that another node has failed, and takes that node's findings.
func (in *Inspector) AdoptFailure(node string, result *kilnv1.Result) error {
	for _, f := range result.GetFindings() {
		f.Summary, f.LogLine = "On "+node+": "+f.GetSummary(), 0
		in.findings = append(in.findings, f)
	}
	return &verdict.Failure{Reason: "on " + node + ", " + result.GetReason(), Kind: finding.Unknown}
}
