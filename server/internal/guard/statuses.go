package guard

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (d *draft) link(build uint64) string {
	if d.publicURL == "" {
		return ""
	}
	return fmt.Sprint(d.publicURL, "/builds/", build)
}

// post queues a commit status. Its name is a job's name, or empty for the guard as a whole.
func (d *draft) post(ref *kilnv1.GuardRef, status *kilnv1.CommitStatus) {
	settings := d.GetGuard()
	if settings.GetForge() == nil {
		return
	}
	status.Name, status.Ref = path.Join("kiln", settings.GetName(), status.GetName()), ref.GetForgeRef()
	if ref.GetKind() == pull {
		status.Pull, _ = strconv.ParseInt(ref.GetName(), 10, 64) // Its name is its number.
	}
	d.deliveries = append(d.deliveries, &kilnv1.Delivery{Guard: settings.GetName(), Key: fmt.Sprintf("%s on %s, %s", status.GetName(), ref.Title(), status.GetCommit()),
		QueuedAt: timestamppb.Now(), Content: &kilnv1.Delivery_Status{Status: status}, Forge: settings.GetForge(), Secret: d.GetSecrets().GetForgeToken()})
}

func (d *draft) postJob(ref *kilnv1.GuardRef, job string, state kilnv1.State, text string) {
	d.post(ref, &kilnv1.CommitStatus{Commit: ref.GetBuildCommit(), Name: job, State: state, Description: text, Url: d.link(ref.GetBuildId())})
}

// closeJobs gives a last status to the jobs of a build that nobody will follow any more.
func (d *draft) closeJobs(ref *kilnv1.GuardRef, state kilnv1.State, text string) {
	for _, job := range slices.Sorted(maps.Keys(ref.GetJobStates())) {
		if !ref.GetJobStates()[job].Ended() {
			ref.JobStates[job] = state
			d.postJob(ref, job, state, text)
		}
	}
	ref.BuildState = state
}

func (d *draft) closeStatuses() {
	for _, ref := range d.GetRefs() {
		d.closeJobs(ref, kilnv1.State_STATE_CANCELLED, "Cancelled: the guard was removed.")
	}
}

func statusText(job *kilnv1.Job) string {
	attempt := job.LastAttempt()
	switch job.GetState() {
	case kilnv1.State_STATE_QUEUED:
		return "Queued."
	case kilnv1.State_STATE_RUNNING:
		return "Running on " + describe.Nodes(attempt) + "."
	case kilnv1.State_STATE_PASSED:
		return fmt.Sprintf("Passed on %s in %v.", describe.Nodes(attempt), attempt.GetFinishedAt().AsTime().Sub(attempt.GetStartedAt().AsTime()).Round(time.Second))
	case kilnv1.State_STATE_FAILED:
		return causeOf(job)
	case kilnv1.State_STATE_SKIPPED:
		return "Skipped: " + job.GetReason()
	default:
		return "No verdict: " + cmp.Or(job.GetReason(), job.GetState().Word())
	}
}

// causeOf describes a failed job's root cause. The location comes last, because forges truncate long texts.
func causeOf(job *kilnv1.Job) string {
	findings := job.LastAttempt().GetResult().GetFindings()
	if !finding.HasError(findings) {
		return cmp.Or(job.GetReason(), "Failed.")
	}
	switch cause := findings[0]; {
	case cause.GetFile() == "":
		return cause.GetSummary()
	case cause.GetLine() == 0:
		return fmt.Sprintf("%s (%s)", cause.GetSummary(), cause.GetFile())
	default:
		return fmt.Sprintf("%s (%s:%d)", cause.GetSummary(), cause.GetFile(), cause.GetLine())
	}
}
