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
				file := absolute(call.Dir, source)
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

func absolute(dir, file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Join(dir, file)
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

var includedExtensions = []string{".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".cuh", ".inc", ".inl", ".def", ".tcc", ".ipp", ".c", ".cc", ".cpp", ".cxx", ".cu"}

// GeneratedHeaders returns what the steps have made that a source may include, by the paths in a result's record tree.
// Those are headers, symlinks to headers and to directories, and the sources that are not among the commands.
func (in *Inspector) GeneratedHeaders(commands *kilnv1.CompileCommands) (headers []tree.Member) {
	const largest = 16 << 20
	dir, compiled := in.Workspace.Dir(), map[string]bool{}
	for _, command := range commands.GetCommands() {
		compiled[absolute(string(command.GetDir()), string(command.GetFile()))] = true
	}
	for name, output := range in.Made() {
		top, below, _ := strings.Cut(name, "/")
		isIncluded := slices.Contains(includedExtensions, path.Ext(name)) && !compiled[path.Join(in.Env.Places.Tops[top], below)]
		if top != trace.Source && top != trace.Build || !isIncluded && (output.Kind != tree.Symlink || path.Ext(name) != "") {
			continue
		}
		// A later step may have removed it.
		if stat, err := disk.Lstat(dir + "/" + name); err == nil && !stat.IsDir() && stat.Size <= largest && workspace.IsRealDir(dir, path.Dir(name)) {
			headers = append(headers, tree.Member{Path: kilnv1.GeneratedDir + "/" + name, OnDisk: dir + "/" + name})
		}
	}
	slices.SortFunc(headers, func(a, b tree.Member) int { return cmp.Compare(a.Path, b.Path) })
	return headers
}
