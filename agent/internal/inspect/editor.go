package inspect

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// CompileCommands returns the first call of a compiler for each source file, in the steps that have run or been reused.
func (in *Inspector) CompileCommands() *kilnv1.CompileCommands {
	places, byPath := in.Env.Places, map[string]*kilnv1.CompileCommand{}
	for _, name := range []string{recipe.StepMake, recipe.StepInstall, recipe.StepCheck} {
		if !in.hasReached(name) {
			continue
		}
		for call := range in.Workspace.Record(name).CompilerCalls() {
			for _, source := range call.Sources {
				file := source
				if !path.IsAbs(file) {
					file = path.Join(call.Dir, file)
				}
				if byPath[file] == nil && (disk.Within(file, places.Source) || disk.Within(file, places.Build)) {
					byPath[file] = commandFor(call, source)
				}
			}
		}
	}
	if len(byPath) == 0 {
		return nil
	}
	all := &kilnv1.CompileCommands{SourceDir: places.Source, BuildDir: places.Tops[trace.Build]}
	for _, file := range slices.Sorted(maps.Keys(byPath)) {
		all.Commands = append(all.Commands, byPath[file])
	}
	return all
}

func (in *Inspector) hasReached(name string) bool {
	return slices.ContainsFunc(in.Result.GetSteps(), func(step *kilnv1.Step) bool {
		return step.GetName() == name && step.GetState() != kilnv1.StepState_STEP_STATE_PENDING && step.GetState() != kilnv1.StepState_STEP_STATE_SKIPPED
	})
}

// commandFor leaves out the call's other sources.
func commandFor(call trace.CompilerCall, source string) *kilnv1.CompileCommand {
	command := &kilnv1.CompileCommand{Dir: []byte(call.Dir), File: []byte(source)}
	for _, word := range call.Argv {
		if word == source || !slices.Contains(call.Sources, word) {
			command.Argv = append(command.Argv, []byte(word))
		}
	}
	return command
}

var includedExtensions = []string{".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".cuh", ".inc", ".inl", ".def", ".tcc", ".ipp"}

// GeneratedHeaders returns the headers that the steps have made, by their paths in a result's record tree.
func (in *Inspector) GeneratedHeaders() (headers []tree.Member) {
	const largest = 16 << 20
	dir := in.Workspace.Dir()
	for name, output := range in.Made() {
		top, _, _ := strings.Cut(name, "/")
		if !output.Kind.IsFile() || !slices.Contains(includedExtensions, path.Ext(name)) || top != trace.Source && top != trace.Build {
			continue
		}
		// A later step may have removed it.
		if stat, _ := disk.Lstat(dir + "/" + name); stat.IsRegular() && stat.Size <= largest && workspace.IsRealDir(dir, path.Dir(name)) {
			headers = append(headers, tree.Member{Path: kilnv1.GeneratedDir + "/" + name, OnDisk: dir + "/" + name})
		}
	}
	slices.SortFunc(headers, func(a, b tree.Member) int { return cmp.Compare(a.Path, b.Path) })
	return headers
}
