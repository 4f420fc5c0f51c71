package inspect

import (
	"context"
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/outputs"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Conclude sets the findings of a job that has come to a verdict. err is its failure, if any.
// stopped lists the processes that the last step had, if it was killed.
func (in *Inspector) Conclude(ctx context.Context, err error, stopped []string) {
	failure, _ := errors.AsType[*verdict.Failure](err)
	step := in.FailedStep()
	var causes []*kilnv1.Finding
	switch {
	case failure == nil:
	case failure.Kind == finding.Timeout:
		causes = append([]*kilnv1.Finding{in.timeoutFinding(step, stopped, failure)}, in.endedTests...)
	case failure.Kind == finding.OutOfMemory:
		causes = append(causes, in.memoryFinding(step, stopped))
	case failure.Kind == finding.TooManyProcesses:
		causes = append(causes, in.processesFinding(step, stopped, failure))
	case failure.Kind == finding.UnresolvedSymbol && step.GetName() == recipe.StepAudit:
		in.advise(ctx, step, asCauses(in.findings))
	case failure.Kind != "": // Its findings are among in.findings.
	case step == nil:
		summary := joblog.PlainLine(failure.Reason)
		causes = append(causes, &kilnv1.Finding{Kind: finding.Unknown, Severity: finding.Error, Summary: summary, Remedy: failure.Remedy,
			Fingerprint: finding.Fingerprint(finding.Unknown, summary)})
	default:
		if step.GetName() == recipe.StepConfigure {
			in.readConfigureLogs()
		}
		in.Log.Analyzer().NoteExit(int(step.GetExitCode()))
		found := in.Log.Analyzer().Causes(diagnose.Failed)
		in.advise(ctx, step, slices.Concat(found, asCauses(in.failedTests)))
		for _, cause := range found {
			causes = append(causes, cause.Finding)
		}
		causes = in.withFailedTests(causes)
		in.attachSDKFault(causes)
	}
	in.Result.Findings = slices.Concat(causes, in.findings)
	finding.Sort(in.Result.GetFindings())
}

// asCauses returns the errors among findings that do not come from the log.
func asCauses(findings []*kilnv1.Finding) (causes []diagnose.Cause) {
	for _, f := range findings {
		if f.GetSeverity() == finding.Error {
			causes = append(causes, diagnose.Cause{Finding: f, Names: []string{f.GetSubject()}})
		}
	}
	return causes
}

// FailedStep returns the step that failed, or nil.
func (in *Inspector) FailedStep() *kilnv1.Step {
	for _, step := range in.Result.GetSteps() {
		if step.GetState() == kilnv1.StepState_STEP_STATE_FAILED {
			return step
		}
	}
	return nil
}

func (in *Inspector) readConfigureLogs() {
	for _, log := range outputs.Match(context.Background(), in.Env, in.Env.System.ConfigureLogs, func(string) {}) {
		if stat, _ := disk.Lstat(log.OnDisk); !stat.IsRegular() {
			continue
		}
		if file, err := os.Open(log.OnDisk); err == nil {
			in.Log.Analyzer().ReadConfigLog(path.Join(in.Env.Spec.GetBuildDir(), log.Path), file)
			_ = file.Close()
		}
	}
}

var linkedLibrary = regexp.MustCompile(`(?:^|[\s'"])-l([\w+.-]*\w)|\blib([\w+-]+)`)

// attachSDKFault merges an unrepaired fault of an SDK into the failure that it explains, so that one cause gives one finding.
func (in *Inspector) attachSDKFault(causes []*kilnv1.Finding) {
	if len(causes) == 0 || !in.Env.Spec.GetNoRepair() {
		return
	}
	cause := causes[0]
	for i, fault := range in.findings {
		notFound := cause.GetKind() == finding.LibraryMissing || cause.GetKind() == finding.DependencyMissing
		if fault.GetKind() == cause.GetKind() || fault.GetKind() == finding.SDKLibdir && notFound && in.namesSDKLibrary(cause) {
			if fault.GetKind() != cause.GetKind() {
				cause.Kind, cause.Summary, cause.Fingerprint = fault.GetKind(), cause.GetSummary()+" "+fault.GetSummary(), fault.GetFingerprint()
			}
			cause.Remedy = fault.GetRemedy() + " Or let kiln correct its view of the SDK, with repair: true."
			in.findings = slices.Delete(in.findings, i, i+1)
			return
		}
	}
}

// namesSDKLibrary reports whether a finding is about a library that one of the job's SDKs has, outside lib/.
func (in *Inspector) namesSDKLibrary(f *kilnv1.Finding) bool {
	for _, match := range linkedLibrary.FindAllStringSubmatch(strings.Join(append([]string{"-l" + f.GetSubject(), f.GetSubject()}, f.GetEvidence()...), " "), -1) {
		for _, view := range in.Env.SDKs {
			for _, dir := range []string{"lib64", "lib/*", "targets/*/lib"} {
				if len(in.Env.Files.Glob(view.Home, dir+"/lib"+match[1]+match[2]+".*")) > 0 {
					return true
				}
			}
		}
	}
	return false
}
