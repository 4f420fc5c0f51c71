package view

import (
	"maps"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ID returns a build's id as users see it.
func ID(id uint64) string { return strconv.FormatUint(id, 10) }

// OfBuild converts a build.
func OfBuild(b *kilnv1.Build) Build {
	return Build{
		ID: ID(b.GetId()), State: b.GetState().Word(), Owner: b.GetOwner(), Recipe: b.GetRecipeName(), RecipeRevision: b.GetRecipeRevision(),
		Commit: b.GetCommit(), Branch: b.GetBranch(), Dirty: b.GetDirty(), Priority: b.GetPriority(), RetryOf: b.GetRetryOf(), PinnedBy: b.GetPinnedBy(), Removed: removedParts(b),
		CreatedAt: timeOf(b.GetCreatedAt()), FinishedAt: timeOf(b.GetFinishedAt()),
		Jobs: Each(b.GetJobs(), func(j *kilnv1.Job) Job { return ofJob(b, j, time.Now()) }),
		Failures: Each(describe.RootCauses(b), func(g *describe.Group) Failure {
			return Failure{g.Finding.GetFingerprint(), g.Finding.GetSummary(), Each(g.Jobs, (*kilnv1.Job).GetName), g.Scope(b)}
		}),
	}
}

func ofJob(b *kilnv1.Build, j *kilnv1.Job, now time.Time) Job {
	attempt := describe.Attempt(j)
	result := attempt.GetResult()
	job := Job{
		Name: j.GetName(), Target: j.GetTarget(), Agent: attempt.GetNode(), Arch: describe.Arch(j), State: j.GetState().Word(), Reason: j.GetReason(),
		Image: j.GetImage().Pinned(), Emulated: describe.IsEmulated(j), Attempts: len(j.GetAttempts()), Seconds: seconds(describe.RunTime(j, now)),
		SDKs: Each(result.GetSdks(), ofPackage), Steps: Each(describe.Steps(j), ofStep), Findings: Each(result.GetFindings(), OfFinding),
		Tests: ofTestSummary(result.GetTests()), Warnings: ofWarnings(result.GetWarnings()), QueueSeconds: seconds(describe.QueueTime(b, j, now)),
		Overhead: ofOverhead(result.GetOverhead()), CompilerCache: ofCompilerCache(result.GetCompilerCache()),
		Uses:    Each(j.GetUses(), func(u *kilnv1.Use) Use { return Use{u.GetName(), ID(u.GetBuildId()), u.GetJob()} }),
		Devices: attempt.GetDevices(), Outlook: ofOutlook(j.GetOutlook()), WhyNoSandbox: attempt.GetUnsandboxed(), WhyOpenNetwork: attempt.GetOpenNetwork(),
	}
	for _, part := range attempt.GetNodes() {
		job.Nodes = append(job.Nodes, RunNode{part.GetName(), j.GetRun().GetGroups()[part.GetGroup()].GetJob(), part.GetArch(), part.GetEndpoint().GetAddress(), part.GetDevices()})
	}
	for i, step := range job.Steps {
		job.Steps[i].Share = math.Round(1000*step.Seconds/max(job.QueueSeconds+job.Seconds, step.Seconds, 0.001)) / 1000
	}
	if f := describe.ForecastOf(j, now); f != nil {
		job.Percent = &f.Percent
		if f.Left > 0 {
			job.SecondsLeft = new(seconds(f.Left))
		}
	}
	return job
}

func ofOverhead(o *kilnv1.Overhead) *Overhead {
	if o == nil {
		return nil
	}
	return &Overhead{seconds(o.GetSync().AsDuration()), seconds(o.GetReuse().AsDuration()), seconds(o.GetUpload().AsDuration())}
}

func ofCompilerCache(c *kilnv1.CompilerCache) *CompilerCache {
	if c == nil {
		return nil
	}
	return &CompilerCache{c.GetHits(), c.GetMisses(), c.GetUncacheable()}
}

func ofWarnings(w *kilnv1.WarningSummary) *Warnings {
	if w == nil {
		return nil
	}
	return &Warnings{w.GetCount(), w.GetSinceBuild(), w.GetNewCount(), Each(w.GetNewWarnings(), func(w *kilnv1.Warning) Warning {
		return Warning{w.GetFile(), w.GetLine(), w.GetFlag(), w.GetMessage()}
	})}
}

func ofStep(s *kilnv1.Step) Step {
	step := Step{Name: s.GetName(), State: s.GetState().Word(), Seconds: seconds(s.GetDuration().AsDuration()), Reason: s.GetReason()}
	if s.GetState() == kilnv1.StepState_STEP_STATE_PASSED || s.GetState() == kilnv1.StepState_STEP_STATE_FAILED {
		step.ExitCode = new(s.GetExitCode())
	}
	return step
}

// OfFinding converts a finding.
func OfFinding(f *kilnv1.Finding) Finding {
	return Finding{
		Kind: f.GetKind(), Severity: f.GetSeverity().Word(), Subject: f.GetSubject(), Summary: f.GetSummary(), Remedy: f.GetRemedy(),
		Fingerprint: f.GetFingerprint(), File: f.GetFile(), Line: f.GetLine(), LogLine: f.GetLogLine(),
		Evidence: f.GetEvidence(), Leads: f.GetLeads(), Changes: f.GetChanges(), FirstSeenBuild: f.GetFirstSeenBuild(), TimesSeen: f.GetTimesSeen(),
	}
}

func ofPackage[P describe.Package](p P) Package {
	return Package{p.GetName(), p.GetVersion(), p.GetPath()}
}

// OfNode converts a node.
func OfNode(n *kilnv1.Node) Node {
	node := Node{n.GetName(), n.GetState().Word(), describe.WhyIdle(n), n.GetDrain() != nil,
		n.GetMachine().GetSlots(), n.GetRunningJobs(), timeOf(n.GetSeenAt()), nil, OfMachine(n.GetMachine())}
	if r := n.GetReservation(); r != nil {
		node.Reservation = new(OfReservation(r))
	}
	return node
}

// OfMachine converts a machine.
func OfMachine(m *kilnv1.Machine) Machine {
	labels := map[string]string{}
	maps.Copy(labels, m.GetLabels())
	return Machine{
		Arch: m.GetArch(), OS: m.GetOs(), Cores: m.GetCores(), MemoryBytes: m.GetMemoryBytes(), Labels: labels,
		SDKs: Each(m.GetSdks(), ofPackage), Tools: Each(m.GetTools(), ofPackage), Findings: Each(m.GetFindings(), OfFinding),
		GPUs: Each(m.GetGpus(), ofDevice), RDMADevices: Each(m.GetRdmaDevices(), ofDevice), Modules: hasModules(m),
		Emulates: append([]string{}, m.GetEmulates()...), Images: Each(m.GetImages(), ofNodeImage),
		Sandbox: m.GetUnsandboxed() == "", WhyNoSandbox: m.GetUnsandboxed(), WhyOpenNetwork: m.GetOpenNetwork(),
		Tracing: m.GetTracing(), WhyNoTracing: m.GetUntraced(), AgentVersion: m.GetAgentVersion(),
	}
}

func ofDevice(d *kilnv1.Device) Device { return Device{d.GetId(), d.GetModel(), d.GetPaths()} }

// OfRecipe converts a recipe.
func OfRecipe(r *kilnv1.Recipe) Recipe {
	return Recipe{r.GetName(), r.GetRevision(), r.GetAuthor(), timeOf(r.GetCreatedAt()), r.GetRemoved(), string(r.GetText())}
}

// OfToken converts a token.
func OfToken(t *kilnv1.Token) Token {
	return Token{Name: t.GetName(), User: t.GetUser(), Role: t.GetRole().Word(), CreatedAt: timeOf(t.GetCreatedAt()),
		ExpiresAt: timeOf(t.GetExpiresAt()), Uses: t.GetUses(), MaxUses: t.GetMaxUses()}
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime().Truncate(time.Millisecond)
}

func seconds(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }
