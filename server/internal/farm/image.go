package farm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/schedule"
)

// Job returns the record of the attempt's job, as it was when the handle was made.
func (a *Attempt) Job() *kilnv1.Job { return a.job }

// Ended returns a channel that is closed when the attempt ends.
func (a *Attempt) Ended() <-chan struct{} { return a.ended }

// ChooseInImage returns the compiler and the SDKs for the attempt, whose image is ready.
// If neither the image nor the node has an SDK, the job goes back to the queue for a node that does.
func (a *Attempt) ChooseInImage(image *kilnv1.Image) (*kilnv1.ReadyImage, error) {
	wanted := proto.CloneOf(a.job.GetRequirements())
	var err error
	if wanted.NodeSdks, err = schedule.NewNeed(wanted).LackedBy(image); err != nil {
		return nil, a.giveUpUnfit(err.Error())
	}
	node, err := a.farm.Node(a.node)
	if err != nil {
		return nil, err
	} else if need := schedule.NewNeed(wanted); need.Fits(a.node, node.GetMachine()) {
		return need.Choose(image, node.GetMachine()), nil
	}
	reason := fmt.Sprintf("the image %s lacks %s", image.Title(), strings.Join(wanted.GetNodeSdks(), " and "))
	if lack := a.farm.MissingHardware(wanted); lack != "" {
		return nil, a.giveUpUnfit(reason + ", so " + lack)
	}
	err = a.farm.change(func(b *batch) error {
		if j := b.runningJob(a.node, a.ref); j != nil {
			b.edit(j, func(record *kilnv1.Job) {
				if part, _ := record.LastAttempt().On(a.node); record.GetRun() != nil {
					record.Run.Groups[part.GetGroup()].Requirements = wanted
				} else {
					record.Requirements = wanted
				}
			})
			b.preempt(reason+", and so does "+a.node, j)
		}
		return nil
	})
	return nil, cmp.Or(err, errStale)
}

// giveUpUnfit returns the error for a job that no node can run. It skips an optional job, as a submit that knew would have.
func (a *Attempt) giveUpUnfit(reason string) error {
	unfit := refusal.New(refusal.Unfit, "%s", reason)
	if !a.job.GetOptional() {
		return unfit
	}
	err := a.farm.change(func(b *batch) error {
		j := b.runningJob(a.node, a.ref)
		// A build whose jobs are all skipped would pass.
		if j == nil || !slices.ContainsFunc(j.build.jobs, func(other *job) bool { return other != j && b.record(other).GetState() != skipped }) {
			return unfit
		}
		b.preempt(reason, j)
		b.edit(j, func(record *kilnv1.Job) { record.State = skipped })
		return nil
	})
	return cmp.Or(err, errStale)
}

// emulatedArch returns the architecture that a job's node must emulate, or "".
func emulatedArch(wanted *kilnv1.Requirements) string {
	if !wanted.GetEmulated() {
		return ""
	}
	return wanted.GetArch()
}
