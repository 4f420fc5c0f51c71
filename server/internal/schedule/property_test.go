package schedule

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestNothingIsOverbookedAndNoReservationIsBroken(t *testing.T) {
	check(t, func(t *rapid.T, m *model) {
		m.limits["third"] = rapid.IntRange(0, 2).Draw(t, "limit")
		m.connect(t, "a")
		submit := func(t *rapid.T) { m.submit(t, anyUser.Draw(t, "owner"), anyNeed.Draw(t, "need")) }
		t.Repeat(map[string]func(*rapid.T){
			"connect": func(t *rapid.T) { m.connect(t, anyNode.Draw(t, "node")) }, "disconnect": m.disconnect,
			"reserve": m.reserve, "release": m.release, "submit": submit, "place": m.place,
			"submit and place": func(t *rapid.T) { submit(t); submit(t); m.place(t) },
			"finish": func(t *rapid.T) {
				if len(m.running) == 0 {
					t.Skip()
				}
				m.finish(rapid.SampledFrom(sortedIDs(m.running)).Draw(t, "job"))
			},
			"cancel": func(t *rapid.T) {
				if len(m.queued) == 0 {
					t.Skip()
				}
				id := rapid.SampledFrom(sortedIDs(m.queued)).Draw(t, "job")
				delete(m.queued, id)
				m.scheduler.Remove(id)
			},
			"tick": func(t *rapid.T) {
				m.now = m.now.Add(rapid.SampledFrom([]time.Duration{time.Second, 8 * time.Second, 10 * time.Minute}).Draw(t, "time"))
			},
			"": m.checkReservationsApart,
		})
	})
}

// In this one the farm is never idle: every user, the owner too, keeps a backlog of any priority.
func TestNoJobIsStarved(t *testing.T) {
	check(t, func(t *rapid.T, m *model) {
		m.connect(t, "a")
		m.connect(t, anyNode.Draw(t, "node"))
		fitting := anyNeed.Filter(func(wanted *kilnv1.Requirements) bool { _, n := m.scheduler.Fitting(NewNeed(wanted), 0); return n > 0 })
		rivals := rapid.SliceOfN(fitting, 1, 3).Draw(t, "rivals")
		ends, backlog := map[JobID]time.Time{}, map[string]*Job{}
		const arrival, maxMinutes = 5, 12 * 60
		var watched *Job
		for minute := 0; watched == nil || m.queued[watched.ID] != nil; minute++ {
			if m.now = epoch.Add(time.Duration(minute) * time.Minute); minute == arrival {
				watched = m.submit(t, "first", fitting.Draw(t, "need"))
			} else if minute > maxMinutes {
				t.Fatalf("%+v is starved", watched)
			}
			m.finishDue(t, ends)
			for i, wanted := range rivals {
				for _, owner := range []string{"first", "second", "third"} {
					if key := owner + string(rune('0'+i)); backlog[key] == nil || m.queued[backlog[key].ID] == nil {
						backlog[key] = m.submit(t, owner, wanted)
					}
				}
			}
			m.place(t)
		}
	})
}

// finishDue draws an end for each run that has none, and finishes those whose end has come.
func (m *model) finishDue(t *rapid.T, ends map[JobID]time.Time) {
	for _, id := range sortedIDs(m.running) {
		if ends[id].IsZero() {
			ends[id] = m.now.Add(minutes(t, 0, 4, "takes"))
		}
		if !m.now.Before(ends[id]) {
			m.finish(id)
		}
	}
}

func (m *model) place(t *rapid.T) {
	plan := m.scheduler.Place(m.now)
	for _, run := range slices.Concat(plan.Started...) {
		job := m.queued[run.Job.ID]
		if job == nil || !m.online[run.Node] || !job.Need.Fits(run.Node, m.machines[run.Node]) || m.atLimit(job.Owner) || m.breaksReservation(job, run.Node) {
			t.Fatalf("%+v cannot start on %s", job, run.Node)
		}
		delete(m.queued, job.ID)
		m.running[job.ID] = run
		m.checkNotOverbooked(t, run.Node)
	}
	waiters := map[string]int32{}
	for id, job := range m.queued {
		if wait, waits := plan.Waits[id]; !waits {
			m.checkNotPassedOver(t, job)
		} else if waiters[wait.Node]++; waiters[wait.Node] > m.machines[wait.Node].GetSlots() || !m.mayWait(job, wait, plan.Review) {
			t.Fatalf("%+v must not wait: %v", job, plan)
		}
	}
}

func (m *model) atLimit(user string) bool {
	running := 0
	for _, run := range m.running {
		running += count(run.Job.Owner == user)
	}
	return m.limits[user] > 0 && running >= m.limits[user]
}

func (m *model) checkNotOverbooked(t *rapid.T, name string) {
	machine, runs := m.machines[name], m.runsOn(name)
	var memory int64
	var taken []string
	for _, run := range runs {
		wanted, gpus := run.Job.Need.wanted, 0
		for _, gpu := range machine.GetGpus() {
			gpus += count(slices.Contains(run.Devices, gpu.GetId()) && strings.Contains(strings.ToLower(gpu.GetModel()), wanted.GetGpuModel()))
		}
		if wanted.GetExclusive() && len(runs) > 1 || gpus != int(wanted.GetGpus()) || len(run.Devices) != gpus+int(wanted.GetRdmaDevices()) {
			t.Fatalf("%+v does not have what it needs, %s", run, run.Job.Need)
		}
		memory, taken = memory+wanted.GetMemoryBytes(), append(taken, run.Devices...)
	}
	if slices.Sort(taken); len(runs) > int(machine.GetSlots()) || memory > machine.GetMemoryBytes() || len(slices.Compact(slices.Clone(taken))) < len(taken) {
		t.Fatalf("%s is overbooked: %+v", name, runs)
	}
}

// breaksReservation is true if the job is not the holder's, and may be running when one is in force.
func (m *model) breaksReservation(job *Job, name string) bool {
	length := cmp.Or(m.longest[job.Workspace]*3/2, 30*time.Minute)
	end, breaks := m.now.Add(min(length, cmp.Or(job.Timeout, length))), false
	for _, r := range m.reservations {
		if r.GetNode() != name || !endOf(r).After(m.now) || !startOf(r).Before(end) {
			continue
		}
		own := r.GetUser() == job.Owner && !r.GetMaintenance()
		if !startOf(r).After(m.now) {
			return !own
		}
		breaks = breaks || !own
	}
	return breaks
}

func (m *model) checkReservationsApart(t *rapid.T) {
	for i, a := range m.reservations {
		for _, b := range m.reservations[:i] {
			if a.GetNode() == b.GetNode() && startOf(a).Before(endOf(b)) && startOf(b).Before(endOf(a)) {
				t.Fatalf("%v and %v overlap", a, b)
			}
		}
	}
}

// checkNotPassedOver finds an idle node that could have had a job, and an outlook that makes no sense.
func (m *model) checkNotPassedOver(t *rapid.T, job *Job) {
	fitsOnline := false
	for name, machine := range m.machines {
		fits := m.online[name] && job.Need.Fits(name, machine)
		if fitsOnline = fitsOnline || fits; fits && m.runsOn(name) == nil && !m.atLimit(job.Owner) && !m.breaksReservation(job, name) {
			t.Fatalf("%+v was passed over for %s", job, name)
		}
	}
	outlook := m.scheduler.Outlook(job.ID, m.now)
	if !m.scheduler.Blocked(job.ID, m.now) || outlook.Starts.IsZero() == fitsOnline || fitsOnline && outlook.Starts.Before(m.now) {
		t.Fatalf("%+v waits, with the outlook %v", job, outlook)
	}
}

func (m *model) mayWait(job *Job, wait Wait, review time.Time) bool {
	return m.online[wait.Node] && m.runsOn(wait.Node) != nil && job.Need.Fits(wait.Node, m.machines[wait.Node]) &&
		slices.Contains(m.warm[wait.Node], job.Workspace) && !job.Clean && !slices.Contains(job.Tried, wait.Node) &&
		wait.Patience <= maxPatience && review.After(m.now) && !review.After(job.QueuedAt.Add(wait.Patience))
}
