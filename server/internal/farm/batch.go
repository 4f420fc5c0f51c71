package farm

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/metrics"
	"github.com/kiln/kiln/server/internal/schedule"
	"github.com/kiln/kiln/server/internal/store"
)

// batch holds the changes of one commit. Until it is applied, only the scheduler knows of them. The farm's lock guards it.
type batch struct {
	farm    *Farm
	changes store.Changes
	created map[uint64]*build
	nodes   map[string]*kilnv1.Node
	drafts  map[*job]*kilnv1.Job
	headers map[*build]*kilnv1.Build
	// connecting has the nodes that get a session when the batch is applied.
	connecting map[string]bool
	effects    []func()

	draftCalendars calendars
}

func newBatch(f *Farm) *batch {
	return &batch{farm: f, created: map[uint64]*build{}, nodes: map[string]*kilnv1.Node{}, connecting: map[string]bool{},
		drafts: map[*job]*kilnv1.Job{}, headers: map[*build]*kilnv1.Build{}, draftCalendars: calendars{}}
}

// record returns a job's record, including the batch's changes.
func (b *batch) record(j *job) *kilnv1.Job {
	if draft := b.drafts[j]; draft != nil {
		return draft
	}
	return j.record
}

// nodeRecord returns a node's record, including the batch's changes, or nil.
func (b *batch) nodeRecord(name string) *kilnv1.Node {
	if n := b.farm.nodes[name]; n != nil && b.nodes[name] == nil {
		return n.record
	}
	return b.nodes[name]
}

// activeBuild returns a build that the batch creates or the farm has in memory, or nil.
func (b *batch) activeBuild(id uint64) *build { return cmp.Or(b.created[id], b.farm.builds[id]) }

func (b *batch) job(id schedule.JobID) *job { return b.activeBuild(id.Build).jobs[id.Index] }

func (b *batch) createdJobs() (jobs []*job) {
	for _, created := range b.created {
		jobs = append(jobs, created.jobs...)
	}
	return jobs
}

// runningJob is like Farm.runningJob, but ignores the attempts that the batch ends.
func (b *batch) runningJob(node string, ref *kilnv1.AttemptRef) *job {
	if j := b.farm.runningJob(node, ref); j != nil && b.record(j).GetState() == running {
		return j
	}
	return nil
}

// jobsOn returns a node's jobs, except those that the batch ends.
func (b *batch) jobsOn(n *node) (jobs []*job) {
	for j := range n.jobs {
		if b.record(j).GetState() == running {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// edit changes a job's record.
func (b *batch) edit(j *job, edit func(*kilnv1.Job)) {
	if b.drafts[j] == nil {
		b.drafts[j] = proto.CloneOf(j.record)
	}
	edit(b.drafts[j])
	b.farm.schedule(j, b.drafts[j])
}

// create adds a build that has its id.
func (b *batch) create(planned store.NewBuild) *build {
	created := newBuild(planned.Header, planned.Jobs)
	b.created[planned.Header.GetId()], b.changes.Builds = created, append(b.changes.Builds, planned)
	for _, j := range created.jobs {
		b.farm.schedule(j, j.record)
	}
	return created
}

// afterCommit registers an effect, such as a message to an agent. It runs under the lock once the batch is on disk and in memory.
func (b *batch) afterCommit(effect func()) { b.effects = append(b.effects, effect) }

// seal adds the edited jobs to the changes, and the build headers that those edits affect.
func (b *batch) seal() {
	for _, name := range b.changes.RemovedNodes {
		delete(b.nodes, name)
	}
	b.changes.Nodes = slices.Collect(maps.Values(b.nodes))
	for j, draft := range b.drafts {
		header := j.build.header
		b.changes.Jobs = append(b.changes.Jobs, store.JobChange{Build: header.GetId(), Index: j.index, Recipe: header.GetRecipeName(), Owner: header.GetOwner(), Job: draft})
		if b.headers[j.build] != nil {
			continue
		}
		b.headers[j.build] = b.header(j.build)
		if b.headers[j.build] != header {
			b.changes.Headers = append(b.changes.Headers, b.headers[j.build])
		}
	}
}

// header returns a build's header, including the batch's changes. Most batches leave it unchanged.
func (b *batch) header(of *build) *kilnv1.Build {
	records := make([]*kilnv1.Job, len(of.jobs))
	for i, j := range of.jobs {
		records[i] = b.record(j)
	}
	state := verdict(records)
	if state == of.header.GetState() {
		return of.header
	}
	header := proto.CloneOf(of.header)
	header.State = state
	if state.Ended() {
		header.FinishedAt = timestamppb.Now()
	}
	return header
}

// apply brings memory in line with what has been stored.
func (b *batch) apply() {
	for _, record := range b.nodes {
		b.farm.setNode(record)
	}
	for name, calendar := range b.draftCalendars {
		b.farm.setCalendar(name, calendar)
	}
	for _, name := range b.changes.RemovedNodes {
		delete(b.farm.nodes, name)
		b.farm.scheduler.RemoveNode(name)
		b.farm.nodesChanged.Notify()
	}
	for _, id := range slices.Sorted(maps.Keys(b.created)) { // One may use an earlier one.
		b.farm.admit(b.created[id])
	}
	for j, draft := range b.drafts {
		b.farm.Counted.JobChanged(metrics.Job{Build: j.build.header, Record: draft}, j.record)
		b.farm.setRecord(j, draft)
	}
	for changed, header := range b.headers {
		b.farm.setHeader(changed, header)
	}
	for _, effect := range b.effects {
		effect()
	}
}

// undo takes the scheduler back to what is stored.
func (b *batch) undo() {
	for name := range b.nodes {
		if n := b.farm.nodes[name]; n != nil {
			b.farm.scheduler.SetNode(name, n.record.GetMachine())
			b.farm.updateScheduler(n, n.record)
		}
	}
	for name := range b.draftCalendars {
		b.farm.setCalendar(name, b.farm.calendars[name])
	}
	for j := range b.drafts {
		b.farm.schedule(j, j.record)
	}
	for _, j := range b.createdJobs() {
		b.farm.scheduler.Remove(j.id())
	}
}
