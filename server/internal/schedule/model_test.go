package schedule

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/kiln/kiln/internal/testseed"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// model keeps a plain account of a farm, by which it judges the scheduler's plans.
type model struct {
	scheduler *Scheduler
	now       time.Time
	builds    uint64
	limits    map[string]int
	machines  map[string]*kilnv1.Machine
	online    map[string]bool
	warm      map[string][]string
	longest   map[string]time.Duration
	// reservations are in no order, and those that have ended stay.
	reservations []*kilnv1.Reservation
	calendars    map[string]Calendar
	queued       map[JobID]*Job
	running      map[JobID]Run
}

func check(t *testing.T, property func(*rapid.T, *model)) {
	t.Helper()
	testseed.Default(t)
	rapid.Check(t, func(t *rapid.T) {
		m := &model{now: epoch, limits: map[string]int{}, machines: map[string]*kilnv1.Machine{}, online: map[string]bool{}, warm: map[string][]string{},
			longest: map[string]time.Duration{}, calendars: map[string]Calendar{}, queued: map[JobID]*Job{}, running: map[JobID]Run{}}
		m.scheduler = New(func(user string) int { return m.limits[user] })
		property(t, m)
	})
}

const gib = 1 << 30

var (
	anyNode      = rapid.SampledFrom([]string{"a", "b", "c"})
	anyUser      = rapid.SampledFrom([]string{"first", "second", "third"})
	anyWorkspace = rapid.SampledFrom([]string{"ucx", "ompi"})
	anyNeed      = rapid.SampledFrom([]*kilnv1.Requirements{
		nil, nil, nil, {Arch: "x86_64"}, {Arch: "ppc64le"}, {Gpus: 1}, {Gpus: 2}, {Gpus: 1, GpuModel: "a100"}, {Gpus: 1, RdmaDevices: 1},
		{RdmaDevices: 1}, {MemoryBytes: 3 * gib}, {MemoryBytes: 8 * gib}, {Exclusive: true}, {Exclusive: true, Gpus: 1},
	})
)

func minutes(t *rapid.T, least, most int, label string) time.Duration {
	return time.Duration(rapid.IntRange(least, most).Draw(t, label)) * time.Minute
}

func (m *model) connect(t *rapid.T, name string) {
	machine := m.machines[name]
	if m.runsOn(name) == nil {
		machine = &kilnv1.Machine{Arch: rapid.SampledFrom([]string{"x86_64", "ppc64le"}).Draw(t, "arch"), Slots: rapid.Int32Range(1, 4).Draw(t, "slots"),
			MemoryBytes: 8 * gib, RdmaDevices: []*kilnv1.Device{{Id: "mlx5_0"}}}
		for i, model := range rapid.SliceOfN(rapid.SampledFrom([]string{"NVIDIA A100-SXM4", "Tesla V100"}), 0, 3).Draw(t, "gpus") {
			machine.Gpus = append(machine.Gpus, &kilnv1.Device{Id: fmt.Sprint("GPU-", i), Model: model})
		}
	}
	m.machines[name], m.online[name], m.warm[name] = machine, true, rapid.SliceOfN(anyWorkspace, 0, 2).Draw(t, "workspaces")
	m.scheduler.SetNode(name, machine)
	m.scheduler.SetWorkspaces(name, m.warm[name])
	m.scheduler.SetCalendar(name, m.calendars[name])
	m.scheduler.SetOnline(name, true)
}

func (m *model) disconnect(t *rapid.T) {
	name := anyNode.Draw(t, "node")
	if m.online[name] {
		m.online[name] = false
		m.scheduler.SetOnline(name, false)
	} else if machine := m.machines[name]; machine != nil && m.runsOn(name) == nil {
		delete(m.machines, name)
		m.scheduler.RemoveNode(name)
	}
}

func (m *model) submit(t *rapid.T, owner string, wanted *kilnv1.Requirements) *Job {
	m.builds++
	job := &Job{ID: JobID{Build: m.builds}, Owner: owner, Need: NewNeed(wanted), Workspace: anyWorkspace.Draw(t, "workspace"), SubmittedAt: m.now, QueuedAt: m.now,
		Priority: rapid.SampledFrom([]int{0, 0, 0, -10, 3, 10}).Draw(t, "priority"), Timeout: minutes(t, 0, 2, "timeout"),
		Clean: rapid.IntRange(0, 4).Draw(t, "clean") == 4, Tried: rapid.SliceOfN(anyNode, 0, 1).Draw(t, "tried")}
	m.queued[job.ID] = job
	m.scheduler.Queue(job)
	return job
}

func (m *model) reserve(t *rapid.T) {
	name, length := anyNode.Draw(t, "node"), minutes(t, 1, 20, "length")
	start := m.calendars[name].FirstGap(m.now.Add(minutes(t, 0, 40, "in")), length)
	r := &kilnv1.Reservation{Id: uint64(len(m.reservations) + 1), Node: name, User: anyUser.Draw(t, "holder"), NextInLine: rapid.Bool().Draw(t, "next"),
		Maintenance: rapid.IntRange(0, 3).Draw(t, "maintenance") == 3, StartsAt: timestamppb.New(start), EndsAt: timestamppb.New(start.Add(length))}
	m.reservations = append(m.reservations, r)
	m.setCalendar(name, m.calendars[name].With(r))
}

func (m *model) release(t *rapid.T) {
	if len(m.reservations) == 0 {
		t.Skip()
	}
	i := rapid.IntRange(0, len(m.reservations)-1).Draw(t, "reservation")
	released := m.reservations[i]
	m.reservations[i] = &kilnv1.Reservation{}
	calendar := m.calendars[released.GetNode()].Without(released.GetId())
	for _, moved := range calendar.MovedUp(m.now) {
		if before := m.reservations[moved.GetId()-1]; startOf(moved).Before(m.now) || endOf(moved).Sub(startOf(moved)) != endOf(before).Sub(startOf(before)) {
			t.Fatalf("%v became %v", before, moved)
		}
		calendar, m.reservations[moved.GetId()-1] = calendar.With(moved), moved
	}
	m.setCalendar(released.GetNode(), calendar)
}

func (m *model) setCalendar(name string, calendar Calendar) {
	if m.calendars[name] = calendar; m.machines[name] != nil {
		m.scheduler.SetCalendar(name, calendar)
	}
}

func sortedIDs[V any](jobs map[JobID]V) []JobID {
	return slices.SortedFunc(maps.Keys(jobs), JobID.Compare)
}

func (m *model) finish(id JobID) {
	run := m.running[id]
	took := m.now.Sub(run.Started) + time.Second
	delete(m.running, id)
	m.warm[run.Node], m.longest[run.Job.Workspace] = append(m.warm[run.Node], run.Job.Workspace), max(took, m.longest[run.Job.Workspace])
	m.scheduler.AddWorkspace(run.Node, run.Job.Workspace, took)
	m.scheduler.NoteDuration(run.Job.Workspace, took)
	m.scheduler.Remove(id)
}

func (m *model) runsOn(name string) (runs []Run) {
	for _, run := range m.running {
		if run.Node == name {
			runs = append(runs, run)
		}
	}
	return runs
}
