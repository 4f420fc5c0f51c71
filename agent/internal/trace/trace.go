// Package trace describes what the commands of one step read, looked for and wrote. Package tracer records it.
package trace

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
)

// Trace is the record of one run of a step.
type Trace struct {
	Files []File
	// Commands has the step's own process first, and every other command after its parent.
	Commands []Command
	// Incomplete says why the trace may lack something. It is empty for a complete one.
	Incomplete string
	// Disturbed says why the step may have behaved differently because it was traced.
	Disturbed string
	// UnloggedGit names a program that read a delivered repository, and that is no git with GIT_TRACE set.
	UnloggedGit string
}

// File is a path that some command touched. No directory on the way to it is a symlink.
type File struct {
	// Path is absolute for a file of the node. In the workspace it is relative, as in "src/main.c".
	Path string
	// Program is the one that first read the file, or else first looked for it.
	Program string
	// Stamp is what the tracer first saw at a path of the node.
	Stamp Stamp
	// Uncached is set for an input of a compiler that ccache does not hash, such as the assembler.
	Uncached bool
	// Assumed is set for such an input that no command touched, since ccache answered for the compiler. It has no stamp.
	Assumed bool
}

// Stamp tells one version of a file from another. It is zero for a path at which there is nothing.
type Stamp struct {
	Inode              uint64
	Size, Mtime, Ctime int64
	IsDir              bool
}

// How is a set of ways to touch a path.
type How uint8

// The ways to touch a path.
const (
	// Look tests whether a path exists, and what kind of file it is.
	Look How = 1 << iota
	// Measure also learns a file's size.
	Measure
	// Read opens a file, or runs it.
	Read
	// List reads the names in a directory.
	List
	// Write creates, changes or removes.
	Write
)

// Access is all that one command did to one path.
type Access struct {
	// File is an index into the trace's files.
	File int32
	How  How
	// First and Last are the times of the first touch and of the last write.
	First, Last Time
	// Temporary is true if nothing was there at first, and the command removed what it put there.
	Temporary bool
}

// Time counts the events of a trace, from 1.
type Time uint64

// Role is what a command is to the build.
type Role uint8

// The roles of commands.
const (
	// Step is the step's own process, with all that belongs to no other command.
	Step Role = iota
	// Make and Ninja are a run of that program, without the commands that it starts.
	Make
	Ninja
	// Recipe is all that make or ninja starts for one target.
	Recipe
	// Query is all of one make's $(shell) calls.
	Query
	// Bookkeeping is what CMake has one make run for CMake's own sake, such as scanning dependencies.
	Bookkeeping
	// Generator is a run of automake or config.status within a script. It can be run again by itself.
	Generator
	// GitCall is a run of git within a script. It can be run again by itself, to see whether its answer has changed.
	GitCall
)

// IsRunner reports whether commands of this role start recipes.
func (r Role) IsRunner() bool { return r == Make || r == Ninja }

// IsPart reports whether commands of this role are parts of a script.
func (r Role) IsPart() bool { return r == Generator || r == GitCall }

// Command is a process with its descendants, less those that are commands of their own.
type Command struct {
	Role Role
	// Parent is an index into the trace's commands.
	Parent int
	// Name distinguishes it from its siblings, in this run and in later ones. A make recipe is named after its target.
	Name string
	// Target is the path that a make recipe's name stands for, if that is in the workspace.
	Target string
	// Digest covers its directory, arguments and environment; for a recipe, those of each line.
	Digest blob.Digest
	// Lines has a recipe's digest as it was after each of its lines.
	Lines []blob.Digest
	// Invocation is set for a runner and for a part of a script.
	Invocation Invocation
	Start, End Time
	Accesses   []Access
	// Failed is true if it exited with an error, or was killed.
	Failed bool
	// MkdirFailed is true if one of its processes failed after trying to create a directory that was there.
	MkdirFailed bool
	// Untracked names something other than a file that it depends on or changes, such as the network.
	Untracked string
	// Installs is true if it wrote to the stage.
	Installs bool
	// RanOwnProgram is true if it ran a compiled program from the workspace.
	RanOwnProgram bool
	// Unheard is true for a part of a script whose output goes straight to the log, where the script cannot read it.
	Unheard bool
	// CountsRestarts is true for a make whose makefiles name MAKE_RESTARTS.
	CountsRestarts bool
	// CacheHit is true if ccache answered for a compiler.
	CacheHit      bool
	CompilerCalls []CompilerCall
	// Printed is the start of what it wrote to stderr, with the lines on stdout that hold a warning.
	Printed []byte
}

// CompilerCall is a call of a compiler, to compile or to link.
type CompilerCall struct {
	Dir  string
	Argv []string
	// Sources are those of the arguments that it compiles as C or one of its relatives.
	Sources []string
}

// Invocation is how to start a command again.
type Invocation struct {
	Dir, Program string
	Argv, Env    []string
}

// The directories of a workspace that steps can write, as the first part of a path.
const (
	Source = "src"
	Build  = "build"
	Home   = "home"
	Temp   = "tmp"
)

// Tops lists those directories.
var Tops = []string{Source, Build, Home, Temp}

// OwnPrefix starts the names of kiln's own files in a job's temporary directory. They are no inputs and no outputs.
const OwnPrefix = Temp + "/.kiln-"

// TestEnvPrefix starts the names of the variables that carry the tests' own past the compilers, to the rules that run tests.
const TestEnvPrefix = "KILN_TEST_ENV_"

// All accesses to a delivered .git directory count as reads of one of these two files in it.
const (
	GitHead  = "/HEAD"
	GitIndex = "/index"
)

// LibraryPrefix starts the made-up path of a library's entry in the loader's cache. The cache changes with
// every package that has a library, so a program depends only on the entries for the names that it looked for.
const LibraryPrefix = "/etc/ld.so.cache/"

// InWorkspace reports whether a path is the workspace's, and not the node's.
func InWorkspace(path string) bool { return !strings.HasPrefix(path, "/") }

// IsValidPath reports whether a path is a clean one, on the node or in one of Tops.
func IsValidPath(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	return path == filepath.Clean(path) && (top == "" || slices.Contains(Tops, top))
}

// Check refuses a trace that no tracer would have written. It comes out of the sandbox, and so is not trusted.
func (t *Trace) Check() error {
	malformed := errors.New("the trace is malformed")
	if len(t.Commands) == 0 || slices.ContainsFunc(t.Files, func(f File) bool { return !IsValidPath(f.Path) }) {
		return malformed
	}
	for i, c := range t.Commands {
		if i > 0 && (c.Parent < 0 || c.Parent >= i) || (i == 0) != (c.Role == Step) ||
			c.Target != "" && !IsValidPath(c.Target) ||
			(c.Role.IsRunner() || c.Role.IsPart()) && len(c.Invocation.Argv) == 0 ||
			slices.ContainsFunc(c.Accesses, func(a Access) bool { return a.File < 0 || int(a.File) >= len(t.Files) }) {
			return malformed
		}
	}
	return nil
}

// Written returns the paths in the workspace that some command has created, changed or removed.
func (t *Trace) Written() (paths []string) {
	written := make([]bool, len(t.Files))
	for _, c := range t.Commands {
		for _, a := range c.Accesses {
			written[a.File] = written[a.File] || a.How&Write != 0
		}
	}
	for i, file := range t.Files {
		if written[i] && InWorkspace(file.Path) && !slices.Contains(Tops, file.Path) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// IsHeader reports whether a file of the node that a preprocessor has read is one that it has included.
func IsHeader(path string) bool {
	return strings.Contains(path, "/include") || strings.HasPrefix(filepath.Ext(path), ".h")
}
