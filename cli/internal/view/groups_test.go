package view

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// endedJob reads "NAME ARCH CUDA-VERSION FINGERPRINT", with "-" for no CUDA, and for no failure.
func endedJob(description string) *kilnv1.Job {
	fields, result := strings.Fields(description), &kilnv1.Result{}
	job := &kilnv1.Job{Name: fields[0], State: kilnv1.State_STATE_PASSED, Attempts: []*kilnv1.Attempt{{Arch: fields[1], Result: result}}}
	if fields[2] != "-" {
		result.Sdks = []*kilnv1.Sdk{{Name: "cuda", Version: fields[2]}}
	}
	if fields[3] != "-" {
		job.State, result.Findings = kilnv1.State_STATE_FAILED, []*kilnv1.Finding{{Severity: finding.Error, Fingerprint: fields[3]}}
	}
	return job
}

func TestWhatSetsTheFailingJobsApart(t *testing.T) {
	for want, jobs := range map[string][]string{
		"":                                      {"a x86_64 - f"},
		"fails on every target":                 {"a x86_64 - f", "b ppc64le 12 f"},
		"fails only with cuda, in b, c":         {"a x86_64 - -", "b x86_64 12 f", "c ppc64le 13 f"},
		"fails only on ppc64le, in b":           {"a x86_64 12 -", "b ppc64le 12 f"},
		"fails only with cuda 13, in b":         {"a x86_64 12 -", "b x86_64 13 f"},
		"fails only with cuda on ppc64le, in c": {"a x86_64 12 -", "b ppc64le - -", "c ppc64le 12 f"},
		"fails only with cuda":                  {"a x86_64 - -", "cuda x86_64 12 f"},
		"fails only in b":                       {"a x86_64 - -", "b x86_64 - f"},
		"fails in a":                            {"a x86_64 12 f", "b x86_64 - other"},
	} {
		if got := OfBuild(&kilnv1.Build{Jobs: Each(jobs, endedJob)}).Failures[0].Scope; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
