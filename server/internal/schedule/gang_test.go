package schedule

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// gangModel is a model in which a job may take several nodes. Each place of a running gang is in the model as a job of its own.
type gangModel struct {
	*model
	places map[JobID][]JobID
	ends   map[JobID]time.Time
}

var gangNodes = []string{"a", "b", "c", "d", "e"}

func checkGangs(t *testing.T, property func(*rapid.T, *gangModel)) {
	t.Helper()
	check(t, func(t *rapid.T, m *model) {
		m.limits["first"] = rapid.IntRange(0, 3).Draw(t, "limit")
		for _, name := range gangNodes[:rapid.IntRange(2, len(gangNodes)).Draw(t, "nodes")] {
			m.connect(t, name)
			m.machines[name].Labels = map[string]string{"rack": rapid.SampledFrom([]string{"1", "2"}).Draw(t, "rack")}
			m.scheduler.SetNode(name, m.machines[name])
		}
		property(t, &gangModel{m, map[JobID][]JobID{}, map[JobID]time.Time{}})
	})
}

func drawGang(t *rapid.T) *Gang {
	gang := &Gang{Same: rapid.SampledFrom([]string{"", "", "rack"}).Draw(t, "same")}
	for range rapid.IntRange(1, 3).Draw(t, "groups") {
		gang.Groups = append(gang.Groups, Group{Need: NewNeed(anyNeed.Draw(t, "need")), Nodes: rapid.IntRange(1, 2).Draw(t, "count")})
	}
	return gang
}

// drawPossible returns the need of a gang or of a single job, which the farm's nodes can meet.
func (m *gangModel) drawPossible(t *rapid.T, mayBeSingle bool) Need {
	for range 20 {
		gang := drawGang(t)
		if first := gang.Groups[0].Need; mayBeSingle && rapid.Bool().Draw(t, "single") && m.canFill(&Gang{Groups: []Group{{Need: first, Nodes: 1}}}, nil) {
			return first
		} else if m.canFill(gang, nil) {
			return NewGangNeed(gang)
		}
	}
	return NewGangNeed(&Gang{Groups: []Group{{Need: NewNeed(nil), Nodes: 2}}})
}

// canFill tries every way to give the gang's remaining places to the online nodes. chosen has the nodes of its first places.
func (m *gangModel) canFill(gang *Gang, chosen []string) bool {
	var needs []Need
	for _, group := range gang.Groups {
		needs = append(needs, slices.Repeat([]Need{group.Need}, group.Nodes)...)
	}
	return len(chosen) == len(needs) || slices.ContainsFunc(gangNodes, func(name string) bool {
		return m.online[name] && !slices.Contains(chosen, name) && needs[len(chosen)].Fits(name, m.machines[name]) &&
			(len(chosen) == 0 || m.labelOf(chosen[0], gang) == m.labelOf(name, gang)) && m.canFill(gang, append(slices.Clip(chosen), name))
	})
}

func (m *gangModel) labelOf(name string, gang *Gang) string {
	return m.machines[name].GetLabels()[gang.Same]
}

func (m *gangModel) submitNeed(t *rapid.T, owner string, need Need) *Job {
	job := *m.submit(t, owner, nil)
	job.Need, job.Clean, m.queued[job.ID] = need, true, &job
	m.scheduler.Queue(&job)
	return &job
}

// step ends the jobs that are due, and checks what starts.
func (m *gangModel) step(t *rapid.T) {
	for _, id := range sortedIDs(m.places) {
		if !m.now.Before(m.ends[id]) {
			for _, place := range m.places[id] {
				delete(m.running, place)
			}
			delete(m.places, id)
			m.scheduler.Remove(id)
		}
	}
	for _, runs := range m.scheduler.Place(m.now).Started {
		job := m.queued[runs[0].Job.ID]
		m.checkStart(t, job, runs)
		delete(m.queued, job.ID)
		m.ends[job.ID] = m.now.Add(minutes(t, 0, 4, "takes"))
	}
	m.now = m.now.Add(time.Minute)
}

func (m *gangModel) checkStart(t *rapid.T, job *Job, runs []Run) {
	if len(runs) != job.size() {
		t.Fatalf("%+v has started on %d nodes", job, len(runs))
	}
	for i, run := range runs {
		isTwice := slices.ContainsFunc(runs[:i], func(other Run) bool { return other.Node == run.Node })
		if isTwice || !m.online[run.Node] || !job.InGroup(run.Group).Need.Fits(run.Node, m.machines[run.Node]) || m.breaksReservation(job, run.Node) {
			t.Fatalf("%+v cannot start on %s", job, run.Node)
		} else if gang := job.Need.gang; gang != nil && m.labelOf(run.Node, gang) != m.labelOf(runs[0].Node, gang) {
			t.Fatalf("%s and %s differ in %s", run.Node, runs[0].Node, gang.Same)
		}
		place := JobID{job.ID.Build, i}
		m.running[place], m.places[job.ID] = run, append(m.places[job.ID], place)
		m.checkNotOverbooked(t, run.Node)
	}
	taken := 0
	for _, run := range m.running {
		taken += count(run.Job.Owner == job.Owner)
	}
	if limit := m.limits[job.Owner]; limit > 0 && taken > max(limit, len(runs)) {
		t.Fatalf("%s has %d nodes, with a limit of %d", job.Owner, taken, limit)
	}
}

func TestAGangLacksNodesOnlyIfNoChoiceOfThemFits(t *testing.T) {
	checkGangs(t, func(t *rapid.T, m *gangModel) {
		gang := drawGang(t)
		if lacking := m.scheduler.Lacking(gang, false); m.canFill(gang, nil) != (len(lacking) == 0) {
			t.Fatalf("%+v lacks %+v", gang, lacking)
		}
	})
}

// Gangs are queued, cancelled and hindered at random. Once the farm is left alone, every one of them must get its turn.
func TestGangsKeepEveryRuleAndNeverDeadlock(t *testing.T) {
	checkGangs(t, func(t *rapid.T, m *gangModel) {
		setOnline := func(name string, online bool) {
			if m.machines[name] != nil {
				m.online[name] = online
				m.scheduler.SetOnline(name, online)
			}
		}
		needs := []Need{m.drawPossible(t, false), m.drawPossible(t, true), m.drawPossible(t, true), m.drawPossible(t, true)}
		t.Repeat(map[string]func(*rapid.T){
			"submit":  func(t *rapid.T) { m.submitNeed(t, anyUser.Draw(t, "owner"), rapid.SampledFrom(needs).Draw(t, "need")) },
			"reserve": m.reserve, "release": m.release, "step": m.step,
			"flap": func(t *rapid.T) { setOnline(anyNode.Draw(t, "node"), rapid.Bool().Draw(t, "online")) },
			"cancel": func(t *rapid.T) {
				if len(m.queued) == 0 {
					t.Skip()
				}
				id := rapid.SampledFrom(sortedIDs(m.queued)).Draw(t, "job")
				delete(m.queued, id)
				m.scheduler.Remove(id)
			},
		})
		for _, name := range gangNodes {
			setOnline(name, true)
		}
		m.now = m.now.Add(24 * time.Hour) // The reservations are over.
		for len(m.queued) > 0 {
			if m.step(t); len(m.places) == 0 && len(m.queued) > 0 {
				t.Fatalf("nothing runs, and %v wait", sortedIDs(m.queued))
			}
		}
		if s := m.scheduler; len(s.holds)+len(s.gangs) > 0 {
			t.Fatalf("the holds %v and the gangs %v are left", s.holds, s.gangs)
		}
	})
}

// Every user keeps a backlog of single jobs and of gangs. Neither kind may starve the other.
func TestNeitherAGangNorAJobBesideGangsIsStarved(t *testing.T) {
	checkGangs(t, func(t *rapid.T, m *gangModel) {
		rivals, backlog := []Need{m.drawPossible(t, true), m.drawPossible(t, true), NewNeed(nil)}, map[string]*Job{}
		const arrival, maxMinutes = 5, 24 * 60
		var watched *Job
		for minute := 0; watched == nil || m.queued[watched.ID] != nil; minute++ {
			if minute == arrival {
				watched = m.submitNeed(t, "first", m.drawPossible(t, true))
			} else if minute > maxMinutes {
				t.Fatalf("%+v is starved", watched)
			}
			for i, need := range rivals {
				for _, owner := range []string{"first", "second", "third"} {
					if key := fmt.Sprint(owner, i); backlog[key] == nil || m.queued[backlog[key].ID] == nil {
						backlog[key] = m.submitNeed(t, owner, need)
					}
				}
			}
			m.step(t)
		}
	})
}

func TestAWaitingGangSavesOneSlotAndLeavesTheRest(t *testing.T) {
	s := New(func(string) int { return 0 })
	for name, slots := range map[string]int32{"large": 3, "small": 1} {
		s.SetNode(name, &kilnv1.Machine{Slots: slots})
		s.SetOnline(name, true)
	}
	s.Start(Run{Job: &Job{ID: JobID{Build: 1}, Owner: "ann"}, Node: "small"})
	s.Queue(&Job{ID: JobID{Build: 2}, Owner: "bob", Need: NewGangNeed(&Gang{Groups: []Group{{Need: NewNeed(nil), Nodes: 2}}}), SubmittedAt: epoch})
	for i := range 3 {
		s.Queue(&Job{ID: JobID{Build: 3, Index: i}, Owner: "eve", Need: NewNeed(nil), SubmittedAt: epoch.Add(time.Second)})
	}
	if started := s.Place(epoch.Add(time.Minute)).Started; len(started) != 2 {
		t.Fatalf("beside the gang, %v have started", started)
	}
	if large, small := s.Hindrance(JobID{Build: 2}, 0, "large", epoch), s.Hindrance(JobID{Build: 2}, 0, "small", epoch); large != "is free" || small != "is busy" {
		t.Errorf("large %s, and small %s", large, small)
	}
	s.Remove(JobID{Build: 1})
	if started := s.Place(epoch.Add(time.Minute)).Started; len(started) != 1 || len(started[0]) != 2 {
		t.Errorf("then %v have started", started)
	}
}
