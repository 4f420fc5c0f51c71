package reuse

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/analysis/diagnose"
)

// Run is the result of one run of a step.
type Run struct {
	Trace  *trace.Trace
	Passed bool
	// Stopped is true if it was cancelled, or ran out of time.
	Stopped bool
	// Outputs are all that the step has left, those of its earlier runs too.
	Outputs Outputs
	// Warnings are the warnings in the run's log.
	Warnings []diagnose.Warning
	// Inputs tells what the step found at one of the trace's files.
	Inputs func(file trace.File, how trace.How) State
}

// importer turns a trace's commands into a record's.
type importer struct {
	*Record
	Run
	indexes map[string]int
	// touchers counts the commands that touched each of the trace's files.
	touchers []int
}

// importRun adds the trace's paths to the record, and returns its commands in the trace's order.
// mkdirFailed has the commands that failed to create a directory because it existed.
func (r *Record) importRun(run Run) (commands []*Command, mkdirFailed map[*Command]bool) {
	im := importer{Record: r, Run: run, indexes: make(map[string]int, len(r.Paths)), touchers: make([]int, len(run.Trace.Files))}
	for i, p := range r.Paths {
		im.indexes[p.Name] = i
	}
	// innerEnd is when the last command below each one ended.
	traced, innerEnd := run.Trace.Commands, make([]trace.Time, len(run.Trace.Commands))
	for i, c := range traced {
		for _, a := range c.Accesses {
			im.touchers[a.File]++
		}
		if i > 0 {
			innerEnd[c.Parent] = max(innerEnd[c.Parent], c.End)
		}
	}
	paths, mkdirFailed := im.addPaths(innerEnd), map[*Command]bool{}
	start := r.Now
	for i, c := range traced {
		imported := &Command{Role: c.Role, Name: c.Name, Target: c.Target, Digest: c.Digest, Lines: c.Lines, Invocation: c.Invocation, Failed: c.Failed,
			Last: Span{start + c.Start, start + c.End}, Untracked: c.Untracked, Volatile: c.Installs && !c.Role.IsRunner(),
			RanOwnProgram: c.RanOwnProgram, Unheard: c.Unheard, CompilerCalls: c.CompilerCalls}
		for _, a := range c.Accesses {
			if how := im.howOf(a, innerEnd[i]); how != 0 {
				imported.Uses = append(imported.Uses, useOf(paths[a.File], how))
			}
		}
		imported.Uses = union(imported.Uses, nil)
		if c.Role.IsRunner() {
			imported.Rules = &Rules{CountsRestarts: c.CountsRestarts}
		}
		commands = append(commands, imported)
		if i > 0 {
			commands[c.Parent].adopt(imported)
		}
		mkdirFailed[imported], r.Now = c.MkdirFailed, max(r.Now, imported.Last.End)
	}
	im.findPhonies(commands)
	im.shareWarnings(commands)
	if run.Stopped {
		failLastRecipes(commands)
	}
	return commands, mkdirFailed
}

func (c *Command) adopt(child *Command) {
	if last := len(c.Children) - 1; c.Rules == nil && last >= 0 && c.Children[last].Last.End > child.Last.Start {
		c.Overlapping = true
	}
	c.Children = append(c.Children, child)
}

// howOf returns 0 for an access that no later build can depend on.
func (im *importer) howOf(a trace.Access, innerEnd trace.Time) trace.How {
	how, name, shared := a.How, im.Trace.Files[a.File].Path, im.touchers[a.File] > 1
	switch {
	case !a.Temporary, shared && innerEnd != 0:
	case !trace.InWorkspace(name), strings.HasPrefix(name, trace.Temp+"/"):
		return 0
	default:
		how = trace.Look
	}
	if a.First < innerEnd {
		how |= early
	}
	return how
}

// addPaths returns the record's index for each of the trace's files that counts.
func (im *importer) addPaths(innerEnd []trace.Time) []int {
	hows, paths := make([]trace.How, len(im.Trace.Files)), make([]int, len(im.Trace.Files))
	for i, c := range im.Trace.Commands {
		for _, a := range c.Accesses {
			hows[a.File] |= im.howOf(a, innerEnd[i]) &^ early
		}
	}
	for i, file := range im.Trace.Files {
		if hows[i] == 0 {
			continue
		}
		index, known := im.indexes[file.Path]
		if !known {
			index, im.Paths = len(im.Paths), append(im.Paths, Path{Name: file.Path})
			im.indexes[file.Path] = index
		}
		p := &im.Paths[index]
		now := im.Inputs(file, p.How|hows[i])
		if known && p.Was.Differences(now)&p.How != 0 { // It has changed since the kept commands were compared with it.
			now = State{Kind: Unknown}
		}
		if p.Program == "" || hows[i]&trace.Read != 0 {
			p.Program = file.Program
		}
		p.How, p.Was, paths[i] = p.How|hows[i], now, index
	}
	return paths
}

func (im *importer) findPhonies(commands []*Command) {
	for _, c := range commands {
		if c.Role != trace.Recipe || c.Target == "" {
			continue
		}
		index, touched := im.indexes[c.Target]
		wasWritten := touched && im.Paths[index].How&trace.Write != 0
		c.Preexisting = im.Inputs(trace.File{Path: c.Target}, trace.Look).Kind != 0
		c.Phony = !wasWritten && !c.Preexisting
	}
}

// shareWarnings gives each of the log's warnings to the commands that printed it.
func (im *importer) shareWarnings(commands []*Command) {
	if len(im.Run.Warnings) == 0 {
		return
	}
	printed := map[*Command][]byte{}
	for i, c := range im.Trace.Commands {
		if len(c.Printed) > 0 && c.Role != trace.Query {
			printed[commands[i]] = []byte(ansi.Strip(string(c.Printed)))
		}
	}
	for _, w := range im.Run.Warnings {
		var owners []*Command
		name, line := []byte(path.Base(w.File)), []byte(strconv.Itoa(w.Line))
		for c, text := range printed {
			if bytes.Contains(text, name) && bytes.Contains(text, line) && bytes.Contains(text, []byte(w.Message)) {
				owners = append(owners, c)
			}
		}
		if owners == nil { // It went through a buffer, in pieces of its own.
			owners = im.readersOf(trace.Source+"/"+w.File, commands)
		}
		for _, c := range owners {
			c.Warnings = append(c.Warnings, w)
		}
	}
}

// readersOf returns the recipes that read a file, or else the step's own command.
func (im *importer) readersOf(file string, commands []*Command) (readers []*Command) {
	if index, touched := im.indexes[file]; touched {
		for _, c := range commands {
			i, _ := slices.BinarySearch(c.Uses, useOf(index, 0))
			if c.Role == trace.Recipe && i < len(c.Uses) && c.Uses[i].path() == index && c.Uses[i].has(trace.Read) {
				readers = append(readers, c)
			}
		}
	}
	if readers == nil {
		return commands[:1]
	}
	return readers
}

// failLastRecipes marks as failed the recipes that may have been stopped between two of their lines. make starts a
// recipe's next line when it learns that the last has ended, and may start one other recipe before that.
func failLastRecipes(commands []*Command) {
	for _, runner := range commands {
		if runner.Role != trace.Make || !runner.Failed {
			continue
		}
		for _, c := range runner.Children {
			c.Failed = c.Failed || len(runner.Children) < 2 || c.Last.End > runner.Children[len(runner.Children)-2].Last.Start
		}
	}
}

// compact drops the paths that no command uses any more.
func (r *Record) compact() {
	hows := make([]trace.How, len(r.Paths))
	for c := range r.Root.all() {
		for _, u := range c.Uses {
			hows[u.path()] |= u.how() &^ early
		}
	}
	kept, moved := r.Paths[:0], make([]int, len(r.Paths))
	for i, p := range r.Paths {
		p.How, moved[i] = hows[i], len(kept)
		if p.How != 0 {
			kept = append(kept, p)
		}
	}
	r.Paths = kept
	for c := range r.Root.all() {
		for i, u := range c.Uses {
			c.Uses[i] = useOf(moved[u.path()], u.how())
		}
	}
}
