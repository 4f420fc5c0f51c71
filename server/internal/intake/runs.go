package intake

import (
	"slices"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// planRuns gives each run's nodes the requirements of the jobs that they test. It must be called once it is known which of those are skipped.
func (in *Intake) planRuns(planned store.NewBuild) error {
	for _, record := range planned.Jobs {
		if record.GetRun() == nil {
			continue
		}
		record.Run = proto.CloneOf(record.GetRun())
		for _, group := range record.GetRun().GetGroups() {
			tested := planned.Jobs[slices.IndexFunc(planned.Jobs, func(j *kilnv1.Job) bool { return j.GetName() == group.GetJob() })]
			if tested.GetState() == kilnv1.State_STATE_SKIPPED {
				record.State, record.Reason = kilnv1.State_STATE_SKIPPED, "it tests what "+tested.GetName()+" installs, and that is skipped"
			}
			group.Requirements, record.WaitsFor = proto.CloneOf(tested.GetRequirements()), append(record.WaitsFor, tested.GetName())
			group.Requirements.Capabilities = append(group.Requirements.Capabilities, kilnv1.CapRuns)
		}
		if record.GetState() == kilnv1.State_STATE_SKIPPED {
			continue
		} else if lack := in.Queue.MissingForRun(record.GetRun()); lack != "" && record.GetOptional() {
			record.State, record.Reason = kilnv1.State_STATE_SKIPPED, lack
		} else if lack != "" {
			return refusal.New(refusal.Unfit, "the run %s: %s; see 'kiln node ls', and mark the run optional, or run only the other tests with 'kiln build --until check'",
				record.GetName(), lack)
		}
	}
	return nil
}

// addTestedJobs adds, to the names of some of a build's jobs, those of the jobs that the runs among them test.
func addTestedJobs(names map[string]bool, build *kilnv1.Build) {
	for _, j := range build.GetJobs() {
		for _, group := range j.GetRun().GetGroups() {
			names[group.GetJob()] = names[group.GetJob()] || names[j.GetName()]
		}
	}
}
