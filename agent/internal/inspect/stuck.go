package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/testrun"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// This file makes the findings for steps that hang, or that had to be stopped.

// ReportSilence reports a running step that has printed nothing for long. The step continues, since it may be a long link.
func (in *Inspector) ReportSilence(step string, quiet time.Duration, processes []string) {
	f := &kilnv1.Finding{
		Kind: finding.Silence, Severity: finding.Warning, Subject: step, Summary: fmt.Sprintf("%s printed nothing for %v.", step, quiet),
		Remedy:      "If its processes use no CPU, they wait for something, such as a licence, a lock or a peer. Set timeout in the recipe to end such a job sooner.",
		Fingerprint: finding.Fingerprint(finding.Silence, in.Env.Spec.GetRecipeName(), step), Evidence: printableLines(processes),
	}
	in.findings = append(slices.DeleteFunc(in.findings, func(earlier *kilnv1.Finding) bool { return earlier.GetFingerprint() == f.GetFingerprint() }), f)
	in.Log.Notef("%s has printed nothing for %v. Its processes:", step, quiet)
	for _, line := range f.GetEvidence() {
		in.Log.Notef("  %s", line)
	}
	in.Log.SetReason(step, fmt.Sprintf("it was silent for %v; the log has its processes", quiet))
}

// ReportBacktraces logs where the job's own programs were when its time was up.
func (in *Inspector) ReportBacktraces(programs []testrun.Stuck) {
	const framesInFinding = 6
	for i, stuck := range programs {
		heading, lines := fmt.Sprintf("%s was here:", joblog.PlainLine(stuck.Program)), strings.Split(strings.TrimSpace(stuck.Backtrace), "\n")
		in.Log.Notef("%s", heading)
		for _, line := range lines {
			in.Log.Notef("| %s", line)
		}
		if i == 0 {
			lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "#") })
			in.backtrace = append([]string{heading}, lines[:min(len(lines), framesInFinding)]...)
		}
	}
}

const shellRemedy = "For a verdict on the tree alone, build again."

// WarnOfShell marks the verdict of a job that a shell has joined.
func (in *Inspector) WarnOfShell() {
	in.warn(finding.ShellJoined, "", "A shell joined the job, and may have changed what it built or how it ended.", shellRemedy)
}

// WarnOfShellIn marks the verdict of a job that has used what such a job installed.
func (in *Inspector) WarnOfShellIn(use *kilnv1.Use) {
	in.warn(finding.ShellJoined, "", fmt.Sprintf("A shell may have changed what %s of build %d installed, which this job has used.", use.GetJob(), use.GetBuildId()), shellRemedy)
}

func (in *Inspector) timeoutFinding(step *kilnv1.Step, stopped []string, failure *verdict.Failure) *kilnv1.Finding {
	const maxLines = 3
	name := cmp.Or(step.GetName(), "the job")
	subject := name
	if in.Env.Spec.GetRun() != nil { // Every run has a step of the same name.
		subject = in.Env.Assignment.GetJobName()
	}
	// make's own messages about the TERM signal are not evidence.
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(in.Log.Tail(step))), "\n"), func(line string) bool {
		return line == "" || strings.HasSuffix(line, "Terminated") || strings.HasPrefix(line, "kiln: ")
	})
	return &kilnv1.Finding{
		Kind: finding.Timeout, Severity: finding.Error, Subject: name, Summary: fmt.Sprintf("The job %s, in %s.", failure.Reason, name),
		Remedy:      "If its last lines or its processes show it waiting for something, mend that. If it is only slow, raise timeout in the recipe.",
		Fingerprint: finding.Fingerprint(finding.Timeout, in.Env.Spec.GetRecipeName(), subject),
		Evidence:    printableLines(slices.Concat(lines[max(0, len(lines)-maxLines):], stopped, in.backtrace)),
	}
}

func (in *Inspector) memoryFinding(step *kilnv1.Step, stopped []string) *kilnv1.Finding {
	return &kilnv1.Finding{
		Kind: finding.OutOfMemory, Severity: finding.Error, Subject: step.GetName(),
		Summary:     fmt.Sprintf("%s was killed for using more than the recipe's %s of memory.", step.GetName(), humanize.IBytes(uint64(in.Env.Spec.GetMemoryBytes()))),
		Remedy:      "Raise memory in the recipe, or run fewer compilers at once, as with make: [-j2].",
		Fingerprint: finding.Fingerprint(finding.OutOfMemory, in.Env.Spec.GetRecipeName(), step.GetName()), Evidence: printableLines(stopped),
	}
}

func (in *Inspector) processesFinding(step *kilnv1.Step, stopped []string, failure *verdict.Failure) *kilnv1.Finding {
	return &kilnv1.Finding{
		Kind: finding.TooManyProcesses, Severity: finding.Error, Subject: step.GetName(), Summary: failure.Reason + ".",
		Remedy:      "Look for a script or a makefile that starts itself. If the job needs that many, ask the node's admin to raise the agent's --max-processes.",
		Fingerprint: finding.Fingerprint(finding.TooManyProcesses, in.Env.Spec.GetRecipeName(), step.GetName()), Evidence: printableLines(stopped),
	}
}

// printableLines cleans lines for a finding, and keeps their indentation.
func printableLines(lines []string) []string {
	clean := make([]string, len(lines))
	for i, line := range lines {
		clean[i] = line[:len(line)-len(strings.TrimLeft(line, " "))] + joblog.PlainLine(line)
	}
	return clean
}
