package recipe

import (
	"maps"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// An axis is one dimension of a target's matrix.
type axis struct {
	choice
	// label returns an entry's part of a job's name.
	label func(entry string) string
	apply func(j *Job, entry string)
}

func (s *settings) axes() []axis {
	plain := func(entry string) string { return strings.Join(strings.Fields(entry), "") }
	axes := []axis{
		{s.arch, plain, func(j *Job, arch string) { j.Requirements.Arch = arch }},
		{s.os, plain, func(j *Job, os string) { j.Requirements.Os = os }},
		{s.image, s.imageLabel, s.applyImage},
		{s.compiler, plain, func(j *Job, entry string) { j.Requirements.Compiler = compilerRequirement(entry) }},
	}
	for _, name := range slices.Sorted(maps.Keys(s.sdks)) {
		axes = append(axes, axis{s.sdks[name], func(version string) string { return name + "-" + plain(version) }, func(j *Job, version string) {
			j.Requirements.Sdks = append(j.Requirements.Sdks, &kilnv1.SdkRequirement{Name: name, Version: version})
		}})
	}
	return slices.DeleteFunc(axes, func(a axis) bool { return len(a.values) == 0 })
}

// cells multiplies a target's lists out. The last axis changes fastest.
func (s *settings) cells(target string, limit int) ([]Job, error) {
	axes, count := s.axes(), 1
	for _, a := range axes {
		if count *= len(a.values); count > limit {
			return nil, tooManyJobs(limit)
		}
	}
	jobs := make([]Job, count)
	for i := range jobs {
		jobs[i] = Job{Name: target, Target: target, Optional: s.optional, Requirements: s.requirements()}
		stride := count
		for _, a := range axes {
			stride /= len(a.values)
			entry := a.values[i/stride%len(a.values)]
			if a.apply(&jobs[i], entry); a.isList {
				jobs[i].Name += "+" + a.label(entry)
			}
		}
	}
	return jobs, nil
}
