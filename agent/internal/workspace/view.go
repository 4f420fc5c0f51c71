package workspace

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// View is the tree with some outputs over it, whatever is on disk. It is the workspace's part of a reuse.World.
type View struct {
	files   Files
	outputs reuse.Outputs
	git     map[string]blob.Digest
	// entries has the outputs in each directory. It is nil until one has been listed.
	entries map[string][]string
}

// View returns the view of the tree with outputs over it. The outputs must not change while the view is in use.
func (f Files) View(outputs reuse.Outputs) *View {
	return &View{files: f, outputs: outputs, git: f.gitFacts()}
}

func (v *View) at(name string) reuse.State {
	if output, differs := v.outputs[name]; differs {
		return output.State
	} else if digest, isGit := v.git[name]; isGit {
		return reuse.State{Kind: tree.File, Size: 1, Digest: digest}
	} else if _, isGit := v.git[name+trace.GitHead]; isGit {
		return reuse.State{Kind: tree.Directory}
	}
	return stateOf(v.files.entry(name))
}

// State implements reuse.World.
func (v *View) State(name string, how trace.How) reuse.State {
	state := v.at(name)
	if state.Kind == tree.Directory && how&trace.List != 0 {
		state.Digest = blob.Sum([]byte(strings.Join(v.names(name), "/")))
	}
	for dir := tree.Parent(name); state.Kind == 0 && dir != ""; dir = tree.Parent(dir) {
		switch v.at(dir).Kind {
		case 0:
		case tree.Symlink: // The path would lead somewhere else now.
			return reuse.State{Kind: reuse.Special}
		default:
			return state
		}
	}
	return state
}

func (v *View) names(dir string) []string {
	if v.entries == nil {
		v.entries = map[string][]string{}
		for name := range v.outputs {
			v.entries[tree.Parent(name)] = append(v.entries[tree.Parent(name)], path.Base(name))
		}
	}
	names := append(slices.Clone(v.entries[dir]), ".git")
	if entry := v.files.entry(dir); entry.Kind == tree.Directory {
		delivered, _ := v.files.pool.trees.Dir(entry.Digest) // Update has read this tree.
		for _, entry := range delivered {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return v.at(dir+"/"+name).Kind == 0 })
}

// Conditions describe everything in the view. They are for a step whose inputs are unknown.
func (v *View) Conditions() []reuse.Condition {
	var made []byte
	for _, name := range slices.Sorted(maps.Keys(v.outputs)) {
		made = fmt.Appendln(made, name, v.outputs[name].State)
	}
	return []reuse.Condition{
		{Name: "the tree", Digest: v.files.state.Tree},
		{Name: "the state of git", Digest: blob.Sum(fmt.Append(nil, v.git, v.files.state.Edited))},
		{Name: "what an earlier step made", Digest: blob.Sum(made)},
	}
}

// Edited returns those of a step's paths that are newer than the rest of the tree, the oldest first.
func (v *View) Edited(touched []reuse.Path) (edited []string) {
	rank := func(path string) int { return v.files.state.Edited[strings.TrimPrefix(path, trace.Source+"/")] }
	for _, p := range touched {
		if strings.HasPrefix(p.Name, trace.Source+"/") && rank(p.Name) > 0 {
			edited = append(edited, p.Name)
		}
	}
	slices.SortFunc(edited, func(a, b string) int { return rank(a) - rank(b) })
	return edited
}
