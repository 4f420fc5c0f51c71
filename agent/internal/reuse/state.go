package reuse

import (
	"path"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Kinds of file that no tree holds.
const (
	// Special is a pipe, a socket or a device.
	Special tree.Kind = 's'
	// Unknown differs from every state, even from itself. It is the state of a file that changed while a step read it.
	Unknown tree.Kind = '?'
)

// State is what is at a path. It is zero where there is nothing.
type State struct {
	Kind tree.Kind
	Size int64
	// Digest is of a file's content, a symlink's target or a directory's names. It may be zero if nobody read them.
	Digest blob.Digest
}

const everyWay = trace.Look | trace.Measure | trace.Read | trace.List | trace.Write

// Differences returns the ways of touching a path that would tell two states apart.
func (s State) Differences(now State) (ways trace.How) {
	switch {
	case s.Kind != now.Kind, s.Kind == Unknown, s.Kind == tree.Symlink && s.Digest != now.Digest, (s.Size == 0) != (now.Size == 0):
		return everyWay
	case s.Kind == tree.Directory && s.Digest != now.Digest:
		return trace.List
	case s.Size != now.Size:
		return trace.Measure | trace.Read
	case s.Digest != now.Digest:
		return trace.Read
	}
	return 0
}

// Output is what a step left at a path. Its State is zero where the step removed something, and has no digest for a directory.
type Output struct {
	State
	Mode  uint32
	Mtime int64
	// Link is a symlink's target.
	Link    string
	Content Content
}

// Content is what a file holds, as far as that matters for reuse.
type Content uint8

// The kinds of content.
const (
	Other Content = iota
	// MachineCode is an object, a library or a program.
	MachineCode
	// DependencyList is a makefile with nothing but "TARGET: FILES" lines, as compilers write.
	// It can make make run a recipe again, but it cannot change a recipe.
	DependencyList
)

// SameAs compares all but the time.
func (o Output) SameAs(other Output) bool { return o.State == other.State && o.Mode == other.Mode }

// Outputs are by path in the workspace.
type Outputs map[string]Output

// World is what a step finds before it starts: the node, the tree, and the outputs of the steps before it.
type World interface {
	// State may leave out what how would not show.
	State(path string, how trace.How) State
}

// Change is a difference between a record and the world.
type Change struct {
	Ways trace.How
	Now  State
	// Entry may name what has come or gone in a directory, as in "notes.txt is new".
	Entry string
}

// Changes is all that may call for a step to run.
type Changes struct {
	// Paths has an index into the record's paths for each that some command would find changed.
	Paths map[int]Change
	// Lost has the outputs that a later step wrote over, and of which there is no copy.
	Lost map[string]bool
	// Retimed has the delivered files whose times may be in another order now.
	Retimed []string
}

// Compare returns the paths that differ in a way that some command would see.
func Compare(r *Record, world World) map[int]Change {
	changes := map[int]Change{}
	for i, p := range r.Paths {
		now := world.State(p.Name, p.How)
		if ways := p.Was.Differences(now) & p.How; ways != 0 {
			changes[i] = Change{Ways: ways, Now: now}
		}
	}
	return changes
}

// describe names the program and the file, as in "gcc: /usr/include/numa.h changed".
func (p Path) describe(change Change) string {
	what := Display(p.Name) + " changed"
	switch library, isLibrary := strings.CutPrefix(p.Name, trace.LibraryPrefix); {
	case isLibrary:
		what = "the loader now finds another " + library
	case strings.HasSuffix(p.Name, "/.git"+trace.GitHead):
		what = "the commit, the branch or the tags changed"
	case change.Entry != "":
		what = change.Entry
	case p.Was.Kind == Unknown:
		what += " while it was read"
	case p.Was.Kind == 0:
		what = Display(p.Name) + " is new"
	case change.Now.Kind == 0:
		what = Display(p.Name) + " is gone"
	case change.Ways == trace.List:
		what = "the names in " + Display(p.Name) + " changed"
	}
	return p.Program + ": " + what
}

// Display returns a path as a user knows it: relative to the tree, if it lies there.
func Display(name string) string {
	switch top, rest, _ := strings.Cut(name, "/"); top {
	case trace.Source:
		return path.Clean(rest)
	case trace.Home:
		return path.Join("~", rest)
	case trace.Temp:
		return "/" + name
	}
	return name
}
