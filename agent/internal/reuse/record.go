// Package reuse decides what must be undone before a step runs again, so that the step then leaves what it would
// have left in a clean build. It does no I/O.
//
// A Record has the commands that made a step's outputs, and what each of them touched. A warm run goes:
//
//  1. Compare finds what is different now, and Decide which commands that makes stale.
//  2. Undo takes their outputs out of the record.
//  3. Where make may want other commands now, it is asked: see Questions and Answer.
//  4. The step runs, and Merge adds its trace.
//  5. If WhyRunAgain then names a command, the run goes round again. If WhyUnreliable gives a reason, it starts from nothing.
package reuse

import (
	"iter"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/cas/blob"
)

// Record is what is known of one step's work in a workspace. Its zero value is that of a step that has not run.
type Record struct {
	// Conditions are the conditions under which all of the outputs were made.
	Conditions []Condition
	// Untraced says why it is not known what the step read. Root is then its only command.
	Untraced string
	// Edited has the paths of the files that were newer than the rest of the tree, the oldest first.
	Edited []string
	Paths  []Path
	Root   *Command
	// Outputs has all that differs from what the tree and the earlier steps leave.
	Outputs Outputs
	// Owed has the outputs that were undone, until the step next passes.
	Owed Outputs
	// Orphans are directories among the outputs that no command creates any more.
	Orphans []string
	// Passed says whether the last run passed.
	Passed, EverPassed bool
	// Now is the end of the last run. Each run's times follow those of the one before.
	Now trace.Time
	// Surprise says how the last run is known to have differed from a clean one, if it did.
	Surprise string
}

// Condition is something other than a file that outputs depend on.
type Condition struct {
	// Name completes "... changed".
	Name   string
	Digest blob.Digest
}

// Path is one that some command has touched.
type Path struct {
	Name string
	// How is the union of all the ways in which the path was touched.
	How trace.How
	// Was is the state of the path before the step: on the node, or in the tree with the earlier steps' outputs.
	Was State
	// Program is one of the programs that read the path.
	Program string
}

// Command is a trace's command, as it is kept from run to run.
type Command struct {
	Role   trace.Role
	Name   string
	Target string
	// Digest covers the whole command, as far as it is known. Lines has the digests of those lines of a recipe that have run.
	Digest     blob.Digest
	Lines      []blob.Digest
	Invocation trace.Invocation
	Uses       Uses
	// Children are in the order of their last start.
	Children      []*Command
	Warnings      []diagnose.Warning
	CompilerCalls []trace.CompilerCall

	// Clean is when the command ran in the first, full build, or zero if it came later. Last is when it made its present outputs.
	Clean, Last Span
	Failed      bool
	// RanOwnProgram is true if it ran a compiled program from the workspace.
	RanOwnProgram bool
	// Phony is true for a make recipe whose target is no file, so that make runs it every time.
	Phony bool
	// Preexisting is true for a recipe whose target was there before the step. Whether make runs it depends on .PHONY and on times.
	Preexisting bool
	// Separable is true for a part of a script that can run again by itself.
	// Reply digests the exit code of a call of git, and also its output unless the call is Unheard.
	Separable bool
	Unheard   bool
	Reply     blob.Digest
	// Overlapping is true if its children ran concurrently, though it is not a runner.
	Overlapping bool
	// Raced has the paths that it shared with a concurrent command in the first, full build.
	Raced map[string]bool
	// Untracked says why it must run in every build.
	Untracked string
	// Volatile is true if it must be undone whenever the step runs.
	Volatile bool

	// Stale says why it must be undone. Dropped is true if, in addition, a clean build would no longer run it.
	Stale   string
	Dropped bool
	// Unexplained is true for a recipe that has run in a new way, until make confirms that a clean build would run it the same way.
	Unexplained bool
	// Undone is true from when its outputs were removed until it runs again.
	Undone bool

	// Rules is set for a runner.
	Rules *Rules
}

// Span is from a command's start to its end.
type Span struct{ Start, End trace.Time }

// Rules is what is known of the rules of one make or ninja.
type Rules struct {
	// Doubted is true if the runner may now start different commands than it did.
	Doubted bool
	// Due is true if it must run before the step can count as done.
	Due bool
	// Rewritten is true once its makefiles have changed. The order of the first, full build then proves nothing.
	Rewritten bool
	// CountsRestarts is true if its makefiles can tell how often it has started again after it remade one of them.
	CountsRestarts bool
	// Included has the files that it read in its first run, and that its own recipes had made.
	Included map[string]bool
	// Answer is what it last said that it would do, or nil.
	Answer *Answer
}

// all yields a command and those below it, a parent before its children.
func (c *Command) all() iter.Seq[*Command] {
	return func(yield func(*Command) bool) { c.walk(yield) }
}

func (c *Command) walk(yield func(*Command) bool) bool {
	return c == nil || yield(c) && !slices.ContainsFunc(c.Children, func(child *Command) bool { return !child.walk(yield) })
}

// includes reports whether test is true for a command or for one below it.
func (c *Command) includes(test func(*Command) bool) bool {
	return !c.walk(func(c *Command) bool { return !test(c) })
}

// builds is false for the commands that only control a build. They are trusted to keep their own files up to date.
func (c *Command) builds() bool {
	return c.Role == trace.Step || c.Role == trace.Recipe || c.Role.IsPart()
}

// written yields the paths that a command has created, changed or removed.
func (r *Record) written(c *Command) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, u := range c.Uses {
			if u.has(trace.Write) && !yield(r.Paths[u.path()].Name) {
				return
			}
		}
	}
}

// firstOf returns a path that a command wrote and that is among outputs, or "".
func (r *Record) firstOf(c *Command, outputs Outputs) string {
	for path := range r.written(c) {
		if _, has := outputs[path]; has {
			return path
		}
	}
	return ""
}

func (r *Record) hasOutputs(c *Command) bool { return !c.Undone && r.firstOf(c, r.Outputs) != "" }

func (r *Record) compiles(c *Command) bool {
	return slices.ContainsFunc(c.Uses, func(u Use) bool {
		return u.has(trace.Write) && r.Outputs[r.Paths[u.path()].Name].Content == MachineCode
	})
}

// Warnings returns the warnings of the commands whose outputs are still valid. Two commands may have the same warning.
func (r *Record) Warnings() (all []diagnose.Warning) {
	for c := range r.Root.all() {
		if !c.Undone {
			all = append(all, c.Warnings...)
		}
	}
	return all
}

// CompilerCalls yields the last known calls of the commands that a clean build would run.
func (r *Record) CompilerCalls() iter.Seq[trace.CompilerCall] {
	return func(yield func(trace.CompilerCall) bool) {
		r.Root.walk(func(c *Command) bool {
			return c.Dropped || !slices.ContainsFunc(c.CompilerCalls, func(call trace.CompilerCall) bool { return !yield(call) })
		})
	}
}

// FailedCalls returns the last call of each recipe that has failed, and has not been undone since.
func (r *Record) FailedCalls() (calls []trace.CompilerCall) {
	r.Root.walk(func(c *Command) bool {
		if c.Failed && !c.Undone && !c.Dropped && len(c.CompilerCalls) > 0 {
			calls = append(calls, c.CompilerCalls[len(c.CompilerCalls)-1])
		}
		return true
	})
	return calls
}

// HasRead reports whether the step read a file for which wanted is true.
func (r *Record) HasRead(wanted func(path string) bool) bool {
	return slices.ContainsFunc(r.Paths, func(p Path) bool { return p.How&trace.Read != 0 && p.Was.Kind != 0 && wanted(p.Name) })
}

// ReplacesInput reports whether the step has written over a file that it found there.
func (r *Record) ReplacesInput() bool {
	return slices.ContainsFunc(r.Paths, func(p Path) bool { return p.How&trace.Write != 0 && p.Was.Kind.IsFile() })
}

// IsWellFormed reports whether the record of a script, which has come from another node, is safe to use.
func (r *Record) IsWellFormed() bool {
	if r == nil || r.Root == nil || slices.ContainsFunc(r.Paths, func(p Path) bool { return !trace.IsValidPath(p.Name) }) {
		return false
	}
	for path := range r.Outputs {
		if !trace.IsValidPath(path) || !trace.InWorkspace(path) || slices.Contains(trace.Tops, path) {
			return false
		}
	}
	return r.Root.walk(func(c *Command) bool {
		return !slices.ContainsFunc(c.Uses, func(u Use) bool { return u.path() >= len(r.Paths) })
	})
}
