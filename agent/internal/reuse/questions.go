package reuse

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Question asks a make or a ninja what it would run in a clean build.
type Question struct {
	Runner *Command
	// Hide has the outputs to hide from the runner while it is asked, since a clean build has not made them when it starts.
	Hide map[string]bool
	// LaterLists has the dependency lists that it reads now, and that a clean build writes only while it compiles.
	// The order that they give does not hold in a clean build.
	LaterLists []string
	// RemakesMakefiles is true if one of its recipes has made a makefile for it. The answer must then cover the rules for those.
	RemakesMakefiles bool
}

// Answer is what a runner would do.
type Answer struct {
	// Recipes has the lines of each recipe, by name. ninja's recipes have no lines, because their names identify their commands.
	Recipes map[string][]blob.Digest
	// Prerequisites are by target: make's names, or for ninja the paths of a trace.
	Prerequisites map[string][]string
	// Removed has the paths that make would remove itself, as it does with intermediate files.
	Removed map[string]bool
	// Early is true if the answer was given while outputs were missing. A recipe that runs a missing program is then not in it.
	Early bool
}

// Questions returns the questions that must be answered. A doubted runner is not asked if no output depends on its answer.
func (r *Record) Questions() (questions []Question) {
	if !r.Root.includes(func(c *Command) bool { return c.Rules != nil && c.Rules.Doubted }) {
		return nil
	}
	g := r.graph()
	for _, c := range g.commands {
		if c.Rules == nil || !c.Rules.Doubted {
			continue
		}
		question := g.question(c)
		if len(question.Hide) > 0 || slices.ContainsFunc(c.Children, g.dependsOnRules) {
			questions = append(questions, question)
		}
	}
	return questions
}

// dependsOnRules is false for a phony recipe with no outputs. The step's next run shows whether make still runs it.
func (g *graph) dependsOnRules(c *Command) bool {
	return c.Role == trace.Recipe && (!c.Phony || g.firstOf(c, g.Outputs) != "")
}

func (g *graph) question(runner *Command) Question {
	q := Question{Runner: runner, Hide: map[string]bool{}}
	if runner.Role == trace.Ninja { // Its commands do not depend on which files there are.
		return q
	}
	hide := func(path string) {
		// make does not try to start a program that is missing, so the recipe that runs it would not show.
		if output, stands := g.Outputs[path]; stands && output.Kind != tree.Directory && output.Kind != tree.Executable && !g.isIncluded(runner, path) {
			q.Hide[path] = true
		}
	}
	for _, child := range runner.Children {
		if child.Role == trace.Recipe {
			q.RemakesMakefiles = q.RemakesMakefiles || g.remakesMakefile(runner, child)
			for path := range g.written(child) {
				hide(path)
			}
		}
	}
	for _, path := range g.laterOutputs(runner) {
		hide(path)
	}
	q.LaterLists = slices.DeleteFunc(g.laterLists(runner), func(path string) bool { return q.Hide[path] })
	return q
}

// laterLists leaves out a list that has a rule of its own, since make runs that rule before all others.
func (g *graph) laterLists(runner *Command) (lists []string) {
	for _, u := range runner.Uses {
		path := g.Paths[u.path()].Name
		if u.has(trace.Read) && g.Outputs[path].Content == DependencyList && slices.ContainsFunc(g.writers[path], func(w *Command) bool { return w.Target != path }) {
			lists = append(lists, path)
		}
	}
	return lists
}

// laterOutputs returns the outputs that a runner has come across, and that a clean build makes only after it.
func (g *graph) laterOutputs(runner *Command) (later []string) {
	uses := runner.Uses
	for _, child := range runner.Children {
		if child.Role == trace.Query {
			uses = slices.Concat(uses, child.Uses)
		}
	}
	for _, u := range uses {
		p := &g.Paths[u.path()]
		paths := []string{p.Name}
		if u.has(trace.List) {
			paths = g.entries[p.Name]
		}
		for _, path := range paths {
			_, stands := g.Outputs[path]
			if stands && slices.ContainsFunc(g.writers[path], func(w *Command) bool { return w.builds() && g.before(runner, w) }) {
				later = append(later, path)
			}
		}
	}
	return later
}

// Answer marks the recipes of a runner that it would now run in another way, or not at all.
func (r *Record) Answer(runner *Command, answer *Answer) {
	runner.Rules.Doubted, runner.Rules.Answer, answer.Early = false, answer, len(r.Owed) > 0
	if runner.mayCountRestarts() {
		r.Surprise = cmp.Or(r.Surprise, countsRestarts)
	}
	misled := false
	for _, c := range runner.Children {
		if c.Role != trace.Recipe || c.Phony && r.firstOf(c, r.Outputs) == "" && !c.Unexplained {
			continue
		}
		switch lines, wanted := answer.Recipes[c.Name]; {
		case !wanted:
			c.Stale, c.Dropped = runner.program()+" no longer makes "+r.label(c), true
		case c.Undone:
			continue
		case runner.Role == trace.Make && !r.hasRun(c, lines):
			c.Stale = runner.program() + ": the recipe for " + r.label(c) + " changed"
		case answer.Removed[c.Target] && r.Outputs[c.Target].Kind != 0 && !c.Failed:
			c.Stale = "make no longer keeps " + r.label(c)
		default:
			c.Unexplained = false
		}
		misled = misled || c.Unexplained
	}
	if misled {
		r.undoGeneratedSources(runner)
	}
}

// hasRun reports whether a recipe has run these lines, or the first of them if it has then failed the step.
func (r *Record) hasRun(recipe *Command, lines []blob.Digest) bool {
	return slices.Equal(recipe.Lines, lines) || r.Root.Failed && recipe.failedWithin(lines)
}

func (c *Command) failedWithin(lines []blob.Digest) bool {
	return c.Failed && len(c.Lines) > 0 && slices.Contains(lines, c.Lines[len(c.Lines)-1])
}

// undoGeneratedSources handles a make that was misled by the last build's outputs, usually by a $(wildcard) that
// matched a generated source. From now on, generated sources are undone before each run.
func (r *Record) undoGeneratedSources(runner *Command) {
	for _, c := range runner.Children {
		c.Volatile = c.Volatile || r.Outputs[c.Target].Kind == tree.File && !r.compiles(c)
	}
}

func (c *Command) program() string {
	if c.Role == trace.Ninja {
		return "ninja"
	}
	return "make"
}

// label names a command for a user.
func (r *Record) label(c *Command) string {
	switch {
	case c.Target != "":
		return Display(c.Target)
	case c.Role == trace.Step:
		return "the step"
	case c.Role == trace.Query:
		return "$(shell)"
	}
	for path := range r.written(c) {
		return Display(path)
	}
	return c.Name
}
