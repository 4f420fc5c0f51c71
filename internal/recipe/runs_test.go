package recipe

import (
	"slices"
	"strings"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// expandForTests returns the jobs' names. A job that runs its own tests has a star.
func expandForTests(text string, overrides *kilnv1.Overrides) (string, error) {
	parsed, err := Parse(FileName, []byte(text), DefaultMaxBytes)
	if err != nil {
		return "", err
	}
	jobs, err := parsed.Expand(&kilnv1.Project{System: Make}, overrides, DefaultMaxJobs)
	var names []string
	for _, job := range jobs {
		if slices.ContainsFunc(job.Spec.GetSteps(), isNamed(StepCheck)) {
			job.Name += "*"
		}
		names = append(names, job.Name)
	}
	return strings.Join(names, " "), err
}

func TestWhichRunsABuildHas(t *testing.T) {
	const text = `
targets: {host: , dpu: , rare: {default: false}}
runs:
  pair: {nodes: {host: 2}, command: x}
  offload: {nodes: {host: 1, dpu: 1}, command: x}
  odd: {nodes: {rare: 1}, command: x}`
	only := func(globs ...string) *kilnv1.TestOptions { return &kilnv1.TestOptions{Only: globs} }
	for want, overrides := range map[string]*kilnv1.Overrides{
		"host dpu":                {},
		"host* dpu* pair offload": {Tests: only()},
		"host* pair":              {Tests: only(), Targets: []string{"host"}},
		"dpu* host offload":       {Tests: only(), Targets: []string{"dpu", "offload"}},
		"rare odd":                {Tests: only(), Targets: []string{"odd"}},
		"host pair":               {Tests: only("pair")},
		"host* dpu* offload":      {Tests: only("off*")},
		"host* dpu*":              {Tests: only("ring")},
		"host* rare* odd":         {Tests: only(), Targets: []string{"host", "rare"}, Node: "n"},
	} {
		if got, err := expandForTests(text, overrides); got != want || err != nil {
			t.Errorf("%v: got %q, %v; want %q", overrides, got, err, want)
		}
	}
}

func TestARunOfTargetsWithLists(t *testing.T) {
	const runs = "\nruns: {r: {nodes: {a: 1, b: 1}, command: x}}"
	for targets, want := range map[string]string{
		"targets: {a: {sdks: {cuda: [12, 13]}}, b: }":                 "r+cuda-12 r+cuda-13",
		"sdks: {cuda: [12, 13]}\ntargets: {a: , b: }":                 "r+cuda-12 r+cuda-13",
		"targets: {a: {sdks: {cuda: [12, 13]}}, b: {os: [ubuntu]}}":   "r+cuda-12+ubuntu r+cuda-13+ubuntu",
		"targets: {a: {sdks: {cuda: [12]}}, b: {sdks: {cuda: [13]}}}": "r+cuda-12+cuda-13",
	} {
		got, err := expandForTests(targets+runs, &kilnv1.Overrides{Tests: &kilnv1.TestOptions{}})
		if !strings.HasSuffix(got, "* "+want) || err != nil {
			t.Errorf("%s: got %q, %v; want %q", targets, got, err, want)
		}
	}
}

func TestFaultsInARunAreExplained(t *testing.T) {
	for run, want := range map[string]string{
		"host: {nodes: {host: 1}, command: x}":                        "a target is named host too",
		"r: {command: x}":                                             "write nodes: {host: 2}",
		"r: {nodes: {host: 1}}":                                       "has no command",
		"r: {nodes: 2, command: x}":                                   "a count for each target",
		"r: {nodes: {hots: 1}, command: x}":                           `did you mean "host"`,
		"r: {nodes: {host: 0}, command: x}":                           "a number from 1 up",
		"r: {nodes: {host: 200, a-b: 200}, command: x}":               "at most 256 nodes",
		"r: {nodes: {a-b: 1, a_b: 1}, command: x}":                    "would share KILN_ADDRESSES_A_B",
		"r: {nodes: {host: 1}, comand: x}":                            `nearest valid key is "command"`,
		"r: {nodes: {host: 1}, command: x, env: {A: b}}":              "get that from their targets",
		"r: {nodes: {host: 1}, command: x, services: {a-b: x}}":       `no nodes of a target "a-b"`,
		"r: {nodes: {host: 1}, command: x, services: {host: {}}}":     "the service of host has no command",
		"r: {nodes: {host: 1}, command: x, services: {host: {x: y}}}": `unknown key "x"`,
	} {
		_, err := expandForTests("targets: {host: , a-b: , a_b: }\nruns:\n  "+run, nil)
		if err == nil || !strings.Contains(err.Error(), "kiln.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", run, err, want)
		}
	}
}
