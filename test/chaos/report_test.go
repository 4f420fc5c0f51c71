package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// figures shows how much a run has tried.
func (h *history) figures() string {
	counts := map[string]int{"faults": len(h.blows), "builds": len(h.accounts), "nodes resumed": h.resumes}
	for _, b := range h.blows {
		counts["faults, "+b.kind]++
	}
	for _, a := range h.accounts {
		if a.undone {
			counts["builds that a restore met"]++
		}
		for _, s := range a.sightings {
			counts["results seen by "+s.observer]++
		}
		for _, c := range a.copies {
			counts["logs followed by "+c.observer]++
		}
	}
	for _, build := range h.stored {
		build.count(counts)
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%9d %s", counts[name], name))
	}
	return strings.Join(lines, "\n")
}

func (b storedBuild) count(counts map[string]int) {
	counts["builds, "+b.GetState().Word()]++
	for _, job := range b.GetJobs() {
		counts["jobs"]++
		if job.GetRun() != nil {
			counts["runs on two nodes that are "+job.GetState().Word()]++
		}
		counts[fmt.Sprintf("jobs with %d attempts", len(job.GetAttempts()))]++
		for _, log := range b.logs[job.GetName()] {
			counts["bytes of log"] += len(log)
		}
	}
}

// text is for reading beside the daemons' logs.
func (h *history) text(objections []string) []byte {
	text := fmt.Appendln(nil, strings.Join(objections, "\n"))
	for _, b := range h.blows {
		text = fmt.Appendf(text, "%s to %s  %s %s\n", clock(b.from), clock(b.until), b.kind, b.node)
	}
	for _, a := range h.accounts {
		text = fmt.Appendf(text, "%s was given %v, and saw %v\n", a.name, a.ids, a.sightings)
	}
	for _, build := range h.stored {
		for _, job := range build.GetJobs() {
			for _, a := range job.GetAttempts() {
				text = fmt.Appendf(text, "%s to %s  build %d %s on %s: %s %s\n", clock(a.GetStartedAt().AsTime()), clock(a.GetFinishedAt().AsTime()),
					build.GetId(), job.GetName(), a.GetNode(), a.GetResult().GetState().Word(), a.GetResult().GetReason())
			}
		}
	}
	return text
}
