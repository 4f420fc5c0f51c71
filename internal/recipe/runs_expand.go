package recipe

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// addRuns adds the runs that -t names, with the jobs that they need, and those whose jobs have all been chosen. --only narrows them.
func (e *expansion) addRuns() error {
	only := e.overrides.GetTests().GetOnly()
	var runs, needed, leftOut []Job
	for _, r := range e.recipe.runs {
		cells, err := e.cellsOfRun(r)
		if err != nil {
			return err
		}
		for _, cell := range cells {
			job := r.job(cell)
			isPicked := e.selection.Picks(r.name, job.Name) && len(e.overrides.GetTargets()) > 0
			isNamed := slices.ContainsFunc(e.overrides.GetTargets(), job.isNamed)
			isInOnly := len(only) == 0 || slices.ContainsFunc(only, job.matches)
			switch {
			case e.overrides.GetNode() != "" && job.Run.Nodes() > 1 && (isNamed || slices.ContainsFunc(only, job.isNamed)):
				return &Error{Cause: fmt.Sprintf("the run %s takes %d nodes, and --node allows one; leave out --node", job.Name, job.Run.Nodes())}
			case isNamed && !isInOnly:
				return &Error{Cause: fmt.Sprintf("-t names the run %s, and --only leaves it out; give only one of the two", job.Name)}
			case isInOnly && (isPicked || e.hasAllFor(job, cell)):
				runs, needed = append(runs, job), append(needed, cell...)
			default:
				leftOut = append(leftOut, job)
			}
		}
	}
	namesTests := func(glob string) bool {
		return !slices.ContainsFunc(runs, func(run Job) bool { return run.isNamed(glob) })
	}
	for _, run := range leftOut {
		if i := slices.IndexFunc(only, run.isNamed); i >= 0 && namesTests(only[i]) {
			return &Error{Cause: fmt.Sprintf("the run %s needs a job that this build does not have; add -t %[1]s", only[i])}
		}
	}
	if len(runs) == 0 {
		return nil
	}
	if len(only) > 0 && !slices.ContainsFunc(only, namesTests) {
		e.jobs, e.names = nil, map[string]bool{}
	}
	return e.addWithRuns(needed, runs)
}

// hasAllFor reports whether the build has all of a run's jobs, to their ends. --node leaves room only for a run of one node.
func (e *expansion) hasAllFor(run Job, cell []Job) bool {
	return !slices.ContainsFunc(cell, func(j Job) bool { return !e.names[j.Name] }) && e.overrides.GetUntil() == "" && (e.overrides.GetNode() == "" || run.Run.Nodes() == 1)
}

func (j Job) isNamed(word string) bool { return word == j.Target || word == j.Name }

func (j Job) matches(glob string) bool { return matches(glob, j.Target) || matches(glob, j.Name) }

// addWithRuns adds the needed jobs that are not in the build yet, and then the runs.
func (e *expansion) addWithRuns(needed, runs []Job) error {
	specs := map[string]*kilnv1.JobSpec{}
	for _, job := range e.jobs {
		specs[job.Target], job.Spec.Tests.MayBeNone = job.Spec, true
	}
	for _, job := range needed {
		if e.names[job.Name] {
			continue
		} else if specs[job.Target] == nil { // Nobody has asked for its own tests.
			job.Spec.Steps = slices.DeleteFunc(job.Spec.Steps, isNamed(StepCheck))
			specs[job.Target] = job.Spec
		}
		job.Spec = specs[job.Target]
		if err := e.add(job); err != nil {
			return err
		}
	}
	for _, run := range runs {
		if err := e.add(run); err != nil {
			return err
		}
	}
	return nil
}

// cellsOfRun returns each way to choose one job for each of a run's targets.
func (e *expansion) cellsOfRun(r run) ([][]Job, error) {
	cells := [][]Job{nil}
	for _, group := range r.groups {
		jobs, err := e.allJobsOf(group.target)
		if err != nil {
			return nil, err
		}
		var longer [][]Job
		for _, cell := range cells {
			for _, job := range jobs {
				if !slices.ContainsFunc(cell, func(other Job) bool { return e.haveBetterPartners(job, other) }) {
					longer = append(longer, append(slices.Clip(cell), job))
				}
			}
			if len(longer) > e.maxJobs {
				return nil, tooManyJobs(e.maxJobs)
			}
		}
		cells = longer
	}
	return cells, nil
}

// variant is what a job's name has beyond its target's, like "+cuda-12".
func (j Job) variant() string { return strings.TrimPrefix(j.Name, j.Target) }

// haveBetterPartners is true for two jobs that differ in a list which their targets share. Those with the same entry go together.
func (e *expansion) haveBetterPartners(a, b Job) bool {
	hasVariant := func(target, variant string) bool {
		return slices.ContainsFunc(e.allJobs[target], func(j Job) bool { return j.variant() == variant })
	}
	return a.variant() != b.variant() && hasVariant(a.Target, b.variant()) && hasVariant(b.Target, a.variant())
}

// allJobsOf returns a target's jobs, whether or not -t has chosen them.
func (e *expansion) allJobsOf(name string) (jobs []Job, err error) {
	if jobs, isKnown := e.allJobs[name]; isKnown {
		return jobs, nil
	}
	t := target{name: name}
	if i := slices.IndexFunc(e.recipe.targets, func(t target) bool { return t.name == name }); i >= 0 {
		t = e.recipe.targets[i]
	}
	jobs, err = e.jobsOf(t, func(Job) bool { return true })
	e.allJobs[name] = jobs
	return jobs, err
}

// job returns the run with one job for each of its targets. Its groups have no requirements yet.
func (r run) job(cell []Job) Job {
	first := cell[0].Spec
	job := Job{Name: r.name, Target: r.name, Optional: r.optional, Requirements: &kilnv1.Requirements{}, Run: &kilnv1.Run{Same: r.same},
		Spec: &kilnv1.JobSpec{RecipeName: first.GetRecipeName(), System: first.GetSystem(), Run: r.spec, Timeout: first.GetTimeout(),
			Steps: []*kilnv1.StepSpec{{Name: StepRun}}}}
	if r.timeout > 0 {
		job.Spec.Timeout = durationpb.New(r.timeout)
	}
	for i, member := range cell {
		if !slices.ContainsFunc(cell[:i], func(other Job) bool { return other.variant() == member.variant() }) {
			job.Name += member.variant()
		}
		job.Run.Groups = append(job.Run.Groups, &kilnv1.RunGroup{Job: member.Name, Target: member.Target, Nodes: r.groups[i].nodes})
	}
	return job
}

// checkNoRunNamed is for a build without tests.
func (e *expansion) checkNoRunNamed() error {
	for _, r := range e.recipe.runs {
		if slices.Contains(e.overrides.GetTargets(), r.name) {
			return &Error{Cause: fmt.Sprintf("%s is a run, and not a target; start it with 'kiln test -t %[1]s'", r.name)}
		}
	}
	return nil
}
