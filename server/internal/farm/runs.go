package farm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/schedule"
)

// A run is one job whose attempts have several nodes. The first node has the log and the result.
// Whatever ends an attempt on one node ends it on all.

// gangOf returns what a run needs. imageOf returns the id of a job's image, if it has one.
func gangOf(run *kilnv1.Run, imageOf func(job string) []byte) *schedule.Gang {
	gang := &schedule.Gang{Same: run.GetSame()}
	for _, group := range run.GetGroups() {
		gang.Groups = append(gang.Groups, schedule.Group{Need: schedule.NewNeed(group.GetRequirements()), Nodes: int(group.GetNodes()), Image: string(imageOf(group.GetJob()))})
	}
	return gang
}

func (j *job) need(record *kilnv1.Job) schedule.Need {
	if record.GetRun() == nil {
		return schedule.NewNeed(record.GetRequirements())
	}
	return schedule.NewGangNeed(gangOf(record.GetRun(), func(name string) []byte { return j.build.jobNamed(name).record.GetImage().GetId() }))
}

// jobNamed must be given the name of one of the build's jobs.
func (b *build) jobNamed(name string) *job {
	return b.jobs[slices.IndexFunc(b.jobs, func(j *job) bool { return j.record.GetName() == name })]
}

// onNode returns a running job as one of its nodes sees it. A run's node has the target, the image and the uses of the job that it tests.
func (j *job) onNode(name string) *kilnv1.Job {
	part, _ := j.record.LastAttempt().On(name)
	if j.record.GetRun() == nil {
		return j.record
	}
	group := j.record.GetRun().GetGroups()[part.GetGroup()]
	tested, view := j.build.jobNamed(group.GetJob()).record, proto.CloneOf(j.record)
	view.Target, view.Requirements, view.Image, view.Uses = group.GetTarget(), group.GetRequirements(), tested.GetImage(), tested.GetUses()
	if install := InstallOf(j.build.header.GetId(), tested); install != nil {
		view.Uses = append([]*kilnv1.Use{install}, view.GetUses()...)
	}
	return view
}

// InstallOf returns what a job has installed, as a use. It returns nil if the job has installed nothing.
func InstallOf(build uint64, job *kilnv1.Job) *kilnv1.Use {
	result := job.LastAttempt().GetResult()
	if result.GetInstalledTree() == nil {
		return nil
	}
	return &kilnv1.Use{Name: kilnv1.OwnInstall, BuildId: build, Job: job.GetName(), InstalledTree: result.GetInstalledTree(), Prefix: result.GetPrefix(),
		Joined: result.GetJoined()}
}

// settleRuns queues each run whose jobs have passed, and skips each of which one has not.
func (b *batch) settleRuns() {
	builds := map[*build]bool{}
	for j, draft := range b.drafts {
		builds[j.build] = builds[j.build] || draft.GetState().Ended()
	}
	for changed, hasEndedJob := range builds {
		for i := 0; i < len(changed.jobs) && hasEndedJob; i++ {
			b.settleRun(changed.jobs[i])
		}
	}
}

func (b *batch) settleRun(j *job) {
	for _, name := range slices.Clone(b.record(j).GetWaitsFor()) {
		tested := b.record(j.build.jobNamed(name))
		switch {
		case b.record(j).GetState() != queued, !tested.GetState().Ended():
		case tested.GetState() == passed:
			b.edit(j, func(record *kilnv1.Job) { b.takeInstall(record, tested) })
		default:
			b.edit(j, func(record *kilnv1.Job) {
				record.State, record.Reason = skipped, fmt.Sprintf("it tests what %s installs, and that has not passed", name)
			})
		}
	}
}

// takeInstall narrows a run to the nodes on which a job's install can run.
func (b *batch) takeInstall(record, tested *kilnv1.Job) {
	record.WaitsFor = slices.DeleteFunc(record.GetWaitsFor(), func(name string) bool { return name == tested.GetName() })
	run, attempt := record.GetRun(), tested.LastAttempt()
	wanted := run.GetGroups()[slices.IndexFunc(run.GetGroups(), func(g *kilnv1.RunGroup) bool { return g.GetJob() == tested.GetName() })].GetRequirements()
	wanted.Arch, wanted.NodeSdks = attempt.GetArch(), tested.GetRequirements().GetNodeSdks()
	if lack := b.farm.missingForRun(run); lack != "" {
		record.State = errored
		record.Reason = fmt.Sprintf("%s was built for %s, so %s; give the target an arch", tested.GetName(), attempt.GetArch(), lack)
		return
	}
	// Another system may lack the libraries that the install needs.
	if asked := wanted.GetOs(); !wanted.GetInImage() && attempt.GetPool() == "" {
		if wanted.Os = cmp.Or(b.nodeRecord(attempt.GetNode()).GetMachine().GetOs(), asked); b.farm.missingForRun(run) != "" {
			wanted.Os = asked
		}
	}
}

// MissingForRun is like MissingHardware, for all the nodes of a run together.
func (f *Farm) MissingForRun(run *kilnv1.Run) (lack string) {
	f.locked(func() { lack = f.missingForRun(run) })
	return lack
}

func (f *Farm) missingForRun(run *kilnv1.Run) string {
	gang := gangOf(run, func(string) []byte { return nil })
	lacking := f.scheduler.Lacking(gang, true)
	if f.pools.CanSupply(lacking, gang.Same) {
		return ""
	}
	var parts []string
	for i, group := range gang.Groups {
		target := run.GetGroups()[i].GetTarget()
		names, count := f.scheduler.Fitting(group.Need, maxNamed)
		if lack := f.missingHardware(group.Need); lack != "" {
			return "for " + target + " " + lack
		}
		parts = append(parts, fmt.Sprintf("%s is met by %s", target, cmp.Or(someOf(names, count, ", "), "a pool alone")))
	}
	nodes := english.Plural(gang.Size(), "node", "")
	if gang.Same != "" {
		nodes += " with the same label " + gang.Same
	}
	return fmt.Sprintf("it needs %s at once, and the farm has too few (%s)", nodes, strings.Join(parts, "; "))
}

// whyRunWaits names, for each of a run's targets, what keeps its nodes from it.
func (f *Farm) whyRunWaits(j *job, now time.Time) string {
	var parts []string
	gang := j.need(j.record).Gang()
	lacking := f.scheduler.Lacking(gang, false)
	for i, group := range gang.Groups {
		names, count := f.scheduler.Fitting(group.Need, maxNamed)
		for k, name := range names {
			if gang.Same != "" {
				names[k] += fmt.Sprintf(" [%s=%s]", gang.Same, f.nodes[name].record.GetMachine().GetLabels()[gang.Same])
			}
			names[k] += " " + cmp.Or(f.nodes[name].whyIdle(), f.scheduler.Hindrance(j.id(), i, name, now))
		}
		reason := someOf(names, count, ", ")
		if slices.ContainsFunc(lacking, func(g schedule.Group) bool { return g.Need.Key() == group.Need.Key() }) {
			reason = joinReasons(reason, f.pools.WhyWaiting(group.Need.WithLabel(gang.Same)))
		}
		parts = append(parts, fmt.Sprintf("%d for %s (%s)", group.Nodes, j.record.GetRun().GetGroups()[i].GetTarget(), cmp.Or(reason, "none fits")))
	}
	nodes := "its nodes"
	if gang.Same != "" {
		nodes += ", with the same label " + gang.Same + ","
	}
	return fmt.Sprintf("it needs all %s at once: %s", nodes, strings.Join(parts, "; "))
}

// Meet stores how to reach the caller's node, and returns the run's nodes once that is known of all.
func (a *Attempt) Meet(ctx context.Context, endpoint *kilnv1.RunEndpoint) ([]*kilnv1.RunNode, error) {
	if a.job.GetRun() == nil || endpoint.GetPort() == 0 || proto.Size(endpoint) > 1<<10 {
		return nil, refusal.New(refusal.Invalid, "only a run's node can meet the others, and it needs an address and a port")
	}
	err := a.farm.change(func(b *batch) error {
		j := b.runningJob(a.node, a.ref)
		if j == nil {
			return errStale
		}
		b.edit(j, func(record *kilnv1.Job) {
			part, _ := record.LastAttempt().On(a.node)
			part.Endpoint = endpoint
		})
		return nil
	})
	for err == nil {
		var nodes []*kilnv1.RunNode
		var changed <-chan struct{}
		a.farm.locked(func() {
			if j := a.farm.runningJob(a.node, a.ref); j != nil {
				nodes, changed = j.record.LastAttempt().GetNodes(), j.build.changed.Next()
			}
		})
		if nodes == nil {
			return nil, errStale
		} else if !slices.ContainsFunc(nodes, func(n *kilnv1.RunNode) bool { return n.GetEndpoint() == nil }) {
			return nodes, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return nil, err
}

// isFirst is false only for a node of a run that has neither the log nor the result.
func (a *Attempt) isFirst() bool { return a.job.LastAttempt().GetNode() == a.node }

// giveUpRun ends a run in which a node other than the first cannot take part.
func (a *Attempt) giveUpRun(result *kilnv1.Result) error {
	return a.farm.change(func(b *batch) error {
		j := b.runningJob(a.node, a.ref)
		if j == nil {
			return errStale
		} else if !result.GetBlameless() {
			b.addStrike(a.farm.nodes[a.node], j, result.GetReason())
		}
		b.abandon(fmt.Sprintf("on %s, %.1000s", a.node, result.GetReason()), j)
		return nil
	})
}
