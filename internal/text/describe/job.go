package describe

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Attempt returns a job's current attempt. It returns nil for a queued job, even one that has been tried before.
func Attempt(j *kilnv1.Job) *kilnv1.Attempt {
	if j.GetState() == kilnv1.State_STATE_QUEUED {
		return nil
	}
	return j.LastAttempt()
}

// Arch returns the architecture that a job runs on, or else the one that it requires.
func Arch(j *kilnv1.Job) string { return cmp.Or(Attempt(j).GetArch(), j.GetRequirements().GetArch()) }

// Steps returns a job's steps. If no agent has reported any, they are all pending, or skipped if the job has ended.
func Steps(j *kilnv1.Job) []*kilnv1.Step {
	if steps := Attempt(j).GetResult().GetSteps(); len(steps) > 0 {
		return steps
	}
	state := kilnv1.StepState_STEP_STATE_PENDING
	if j.GetState().Ended() {
		state = kilnv1.StepState_STEP_STATE_SKIPPED
	}
	steps := make([]*kilnv1.Step, len(j.GetStepNames()))
	for i, name := range j.GetStepNames() {
		steps[i] = &kilnv1.Step{Name: name, State: state}
	}
	return steps
}

// JobDetails returns lines that say how a job's earlier attempts ended, and which warnings, SDKs, devices and cache results
// the current one has.
func JobDetails(j *kilnv1.Job) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, attempt := range j.GetAttempts() {
		if attempt.GetPreempted() != "" {
			add("attempt %d was preempted on %s: %s", attempt.GetNumber(), Nodes(attempt), attempt.GetPreempted())
		} else if attempt != Attempt(j) {
			add("attempt %d erred on %s: %s", attempt.GetNumber(), Nodes(attempt), attempt.GetResult().GetReason())
		}
	}
	result := Attempt(j).GetResult()
	if count := result.GetWarnings().GetCount(); count > 0 {
		add("%s", english.Plural(int(count), "compiler warning", ""))
	}
	if tests := Tests(j); tests != "" {
		add("%s", tests)
	}
	for _, part := range Attempt(j).GetNodes() {
		add("%s", strings.TrimSuffix(fmt.Sprintf("%s has the install of %s, at %s", part.GetName(), j.GetRun().GetGroups()[part.GetGroup()].GetJob(), part.GetEndpoint().GetAddress()), ", at "))
	}
	if image := j.GetImage(); image != nil {
		add("in %s", image.Pinned())
	}
	for _, sdk := range result.GetSdks() {
		add("with %s in %s", NameAndVersion(sdk), sdk.GetPath())
	}
	for _, use := range j.GetUses() {
		add("with %s from %s of build %d", use.GetName(), use.GetJob(), use.GetBuildId())
	}
	if devices := Attempt(j).GetDevices(); len(devices) > 0 {
		add("with the devices %s", strings.Join(devices, ", "))
	}
	if cache := result.GetCompilerCache(); cache != nil {
		add("%s", compilerCache(cache))
	}
	return lines
}

func compilerCache(c *kilnv1.CompilerCache) string {
	line := fmt.Sprintf("ccache: %s, %s", english.Plural(int(c.GetHits()), "hit", ""), english.Plural(int(c.GetMisses()), "miss", "misses"))
	if c.GetUncacheable() > 0 {
		line += fmt.Sprintf(", %d uncacheable", c.GetUncacheable())
	}
	if calls := c.GetHits() + c.GetMisses() + c.GetUncacheable(); calls > 0 {
		line += fmt.Sprintf(" (%d%% from the cache)", 100*c.GetHits()/calls)
	}
	return line
}
