//go:build linux

package main

import (
	"fmt"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	simulatedUsers = 40
	racks          = 5
	// Each round of builds is one matrix, and as many builds of one job as the matrix has jobs.
	matrixJobs     = 10
	buildsPerRound = 1 + matrixJobs
	jobsPerRound   = 2 * matrixJobs
)

const simulatedRecipe = `
system: autotools
targets:
  gcc: {arch: x86_64}
  clang: {arch: x86_64, env: {CC: clang}}
  gpu: {arch: x86_64, sdks: {cuda: [12.4, 13.1]}}
  arm: {arch: aarch64}
  power: {arch: ppc64le}
  dpu: {labels: {bluefield: 3}}
  dpu-debug: {labels: {bluefield: 3}, env: {CFLAGS: -g}}
  debug: {env: {CFLAGS: -g}}
  release: {}
`

// simulatedMachine returns the i-th node. One in ten is a DPU of a kind that no job asks for.
func simulatedMachine(i int) *kilnv1.Machine {
	m := &kilnv1.Machine{Arch: "x86_64", Os: "rhel-9.4", Cores: 64, MemoryBytes: 256 << 30, Slots: 1,
		Labels: map[string]string{"rack": fmt.Sprint(i / 20 % racks)}}
	for _, tool := range []string{"gcc", "g++", "gfortran", "clang", "make", "autoconf", "automake", "libtool", "cmake", "ccache"} {
		m.Tools = append(m.Tools, &kilnv1.Tool{Name: tool, Version: "11.4.1", Path: "/usr/bin/" + tool})
	}
	switch kind := i % 20; {
	case kind < 2:
		m.Arch, m.Labels["bluefield"] = "aarch64", "2"
	case kind < 5:
		m.Arch, m.Labels["bluefield"] = "aarch64", "3"
	case kind < 8:
		m.Arch = "aarch64"
	case kind < 10:
		m.Arch = "ppc64le"
	case kind < 14:
		m.Slots, m.Sdks = 2, []*kilnv1.Sdk{{Name: "cuda", Version: "12.4", Path: "/opt/cuda-12.4"}, {Name: "cuda", Version: "13.1", Path: "/opt/cuda-13.1"}}
	}
	return m
}

// simulatedBuild returns the i-th build. A single job is one target of the matrix, at times in a given rack.
func simulatedBuild(i int, tree blob.Digest) *kilnv1.SubmitBuildRequest {
	overrides := &kilnv1.Overrides{}
	if i%buildsPerRound != 0 {
		targets := []string{"gcc", "clang", "gpu+cuda-13.1", "arm", "power", "dpu", "release"}
		overrides.Targets = []string{targets[i%len(targets)]}
		if i%3 == 0 {
			overrides.Labels = map[string]string{"rack": fmt.Sprint(i % racks)}
		}
	}
	key := blob.Sum(fmt.Append(nil, i)).String()
	return &kilnv1.SubmitBuildRequest{IdempotencyKey: key[:26], PreferredArch: "x86_64", Overrides: overrides,
		Source: &kilnv1.Source{Tree: tree[:]}, Project: &kilnv1.Project{Name: []string{"ucx", "ompi", "ucc"}[i/simulatedUsers%3]},
		Recipe: &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Path: "kiln.yaml", Text: []byte(simulatedRecipe)}}}
}

func simulatedResult(assignment *kilnv1.Assignment, machine *kilnv1.Machine, logSize int) *kilnv1.Result {
	result := &kilnv1.Result{State: kilnv1.State_STATE_PASSED, LogSize: int64(logSize), Toolchain: machine.GetTools()[:4],
		Sdks: assignment.GetSdks(), Warnings: &kilnv1.WarningSummary{}}
	for _, step := range assignment.GetSpec().GetSteps() {
		result.Steps = append(result.Steps, &kilnv1.Step{Name: step.GetName(), State: kilnv1.StepState_STEP_STATE_PASSED, Duration: durationpb.New(2e9)})
	}
	return result
}
