// Package inspect makes a job's findings: the cause of a failure, the audit, what the recipe expects, and what a build left out.
package inspect

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/workspace"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Inspector looks at one pass through a job's steps.
type Inspector struct {
	// Env is replaced whenever the job adds to its environment.
	Env       jobenv.Env
	Log       *joblog.Log
	Workspace *workspace.Workspace
	// Result has the steps so far.
	Result *kilnv1.Result
	// Made returns the outputs that those steps have left in the workspace.
	Made func() reuse.Outputs
	// Installed is true once the stage holds the job's install.
	Installed bool

	// findings are those that do not come from the log.
	findings []*kilnv1.Finding
	// failedTests are the findings for the tests that have failed the check step.
	failedTests []*kilnv1.Finding
	// endedTests are those of them that were not stopped from outside, as they are when the time is up.
	endedTests []*kilnv1.Finding
	// backtrace has the innermost frames of a program that was running when the time was up.
	backtrace []string
	// defines is nil until the generated headers have been read.
	defines map[string]string
}

// AddSDKFaults adds the findings of the job's SDKs.
func (in *Inspector) AddSDKFaults() {
	for _, view := range in.Env.SDKs {
		for _, fault := range view.Findings {
			in.findings = append(in.findings, proto.CloneOf(fault))
		}
	}
}

// Defines returns the macros of the generated headers, if they have been read.
func (in *Inspector) Defines() (defines []*kilnv1.Variable) {
	for _, name := range slices.Sorted(maps.Keys(in.defines)) {
		defines = append(defines, &kilnv1.Variable{Name: name, Value: in.defines[name]})
	}
	return defines
}

// madeTexts returns the content of the outputs for whose paths wanted is true, in the order of the paths.
func (in *Inspector) madeTexts(wanted func(path string, size int64) bool) (texts []string) {
	made, files := in.Made(), in.Workspace.Files()
	var paths []string
	for path, output := range made {
		if output.Kind.IsFile() && wanted(path, output.Size) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for _, path := range paths {
		texts = append(texts, string(files.Text(made[path])))
	}
	return texts
}
