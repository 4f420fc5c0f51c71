package metrics

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func second(n int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(n, 0)) }

func expect(t *testing.T, lines []string, wanted ...string) {
	t.Helper()
	for _, line := range wanted {
		if !slices.Contains(lines, line) {
			t.Errorf("/metrics lacks %s", line)
		}
	}
}

var build = &kilnv1.Build{CreatedAt: second(100)}

func TestEachAttemptCountsOnce(t *testing.T) {
	lost := &kilnv1.Result{State: kilnv1.State_STATE_ERRORED}
	started := &kilnv1.Attempt{Arch: "ppc64le", StartedAt: second(103)}
	taken := &kilnv1.Attempt{Arch: "ppc64le", StartedAt: second(103), FinishedAt: second(200), Preempted: "reserved", Result: lost}
	again := &kilnv1.Attempt{Arch: "ppc64le", StartedAt: second(204)}
	stopped := &kilnv1.Attempt{Arch: "ppc64le", StartedAt: second(204), FinishedAt: second(300), Result: lost}
	events, before := NewEvents(), &kilnv1.Job{}
	for _, record := range []*kilnv1.Job{
		{Attempts: []*kilnv1.Attempt{started}},
		{Attempts: []*kilnv1.Attempt{taken, again}}, // One commit can end an attempt and start the next.
		{Attempts: []*kilnv1.Attempt{taken, again}, CancelledBy: "admin"},
		{Attempts: []*kilnv1.Attempt{taken, stopped}, CancelledBy: "admin"},
	} {
		events.JobChanged(Job{build, record}, before)
		before = record
	}
	expect(t, scrape(t, events, Snapshot{}),
		`kiln_queue_wait_seconds_count{arch="ppc64le"} 2`, `kiln_queue_wait_seconds_sum{arch="ppc64le"} 7`,
		`kiln_attempts_total{arch="ppc64le",result="preempted"} 1`, `kiln_attempts_total{arch="ppc64le",result="cancelled"} 1`,
		`kiln_attempts_total{arch="ppc64le",result="errored"} 0`)
}

func TestStrangeReportsAddNoSeries(t *testing.T) {
	backwards := durationpb.New(-time.Hour)
	job := Job{build, &kilnv1.Job{Requirements: &kilnv1.Requirements{Arch: "vax"}, Attempts: []*kilnv1.Attempt{{
		Arch: "\xff", FinishedAt: second(1), Result: &kilnv1.Result{State: kilnv1.State_STATE_PASSED,
			Steps:    []*kilnv1.Step{{Name: "smoke", State: kilnv1.StepState_STEP_STATE_PASSED, Duration: backwards}, {State: 99}},
			Overhead: &kilnv1.Overhead{Sync: backwards}, CompilerCache: &kilnv1.CompilerCache{Hits: -1, Misses: 5}},
	}}}}
	events := NewEvents()
	events.JobChanged(job, nil)
	events.BuildEnded(&kilnv1.Build{Origin: "elsewhere"})
	lines := scrape(t, events, Snapshot{Jobs: []Job{job}, Nodes: []*kilnv1.Node{{Machine: &kilnv1.Machine{Arch: "vax"}}}})
	if got, want := len(lines), len(scrape(t, NewEvents(), Snapshot{})); got != want {
		t.Errorf("got %d series, want %d", got, want)
	}
	expect(t, lines, `kiln_steps_total{result="passed",step="other"} 1`, `kiln_step_duration_seconds_sum{step="other"} 0`,
		`kiln_ccache_calls_total{result="hit"} 0`, `kiln_ccache_calls_total{result="miss"} 5`)
}

func TestSnapshot(t *testing.T) {
	const online, offline = kilnv1.NodeState_NODE_STATE_ONLINE, kilnv1.NodeState_NODE_STATE_OFFLINE
	dpu := &kilnv1.Machine{Arch: "aarch64", Slots: 2}
	retried := &kilnv1.Job{Attempts: []*kilnv1.Attempt{{FinishedAt: second(150)}}}
	expect(t, scrape(t, NewEvents(), Snapshot{
		At:   time.Unix(160, 0),
		Jobs: []Job{{build, &kilnv1.Job{}}, {build, retried}},
		Nodes: []*kilnv1.Node{
			{Machine: dpu, State: online, Reservation: &kilnv1.Reservation{}},
			{Machine: dpu, State: online, Reservation: &kilnv1.Reservation{Maintenance: true}},
			{Machine: dpu, State: offline, Drain: &kilnv1.Drain{By: "admin"}},
			{Machine: dpu, State: kilnv1.NodeState_NODE_STATE_DRAINED, Drain: &kilnv1.Drain{}},
			{Machine: &kilnv1.Machine{Arch: "aarch64", Allocation: &kilnv1.Allocation{}}, State: offline},
		},
		Offers: []*kilnv1.OfferStatus{{Pool: "a"}, {Pool: "a"}, {Pool: "b", Online: true}},
	}),
		`kiln_queue_jobs{arch="any"} 2`, `kiln_queue_oldest_seconds{arch="any"} 60`, `kiln_slots{arch="aarch64"} 2`,
		`kiln_nodes{arch="aarch64",state="online"} 1`, `kiln_nodes{arch="aarch64",state="drained"} 2`,
		`kiln_nodes{arch="aarch64",state="faulty"} 1`, `kiln_nodes{arch="aarch64",state="offline"} 0`,
		`kiln_nodes_reserved{arch="aarch64"} 1`, `kiln_pools{state="offline"} 1`, `kiln_pools{state="online"} 1`)
}
