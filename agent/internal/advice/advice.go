// Package advice replaces a finding's general remedy with one that names the place to change, and the change.
//
// It looks at what a failed job has left: the workspace, the compilers' commands, the SDKs and the system.
// Where that does not decide, it leaves the general remedy.
package advice

import (
	"context"
	"fmt"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/rootfs"
)

// Scene is what there is to look at. Its paths are as the job's steps see them.
type Scene struct {
	Files rootfs.FS
	// IsHidden is true for a path that Files has, but the job has not.
	IsHidden      func(path string) bool
	Source, Build string
	// IsDelivered is true for a path below Source that came with the tree, and was not made by a step.
	IsDelivered func(treePath string) bool
	SDKs        []SDK
	Arch        string
	// System is the name of the build system. A tree may have the files of others too.
	System string
	// Calls are all known calls of a compiler, and FailedCalls those in the recipes that have failed.
	Calls, FailedCalls []trace.CompilerCall
	// Settings has the recipe's arguments and variables.
	Settings []string
	// MakeArgs are those among them that override a makefile's own variables.
	MakeArgs []string
	// LogTail is the end of what the failed step has printed.
	LogTail                        string
	InSandbox, InImage, HasNetwork bool
	// Ask runs a program of the job's system, and returns its output, or "" if there is no such program.
	Ask func(ctx context.Context, argv ...string) string
}

// SDK is an SDK of the node, or what another build has installed.
type SDK struct {
	Name, Dir string
	// IsGiven is false for an SDK that the recipe has not asked for.
	IsGiven bool
}

// remedy is advice that rests on evidence. The zero remedy is none.
type remedy struct {
	text string
	// leads are the flags and files that would mend the failure.
	leads []string
	// at is set if the finding should be placed in a build file.
	at location
}

func advise(format string, args ...any) remedy { return remedy{text: fmt.Sprintf(format, args...)} }

func (r remedy) about(leads ...string) remedy {
	r.leads = append(r.leads, leads...)
	return r
}

// location is a line of a file. The file's path is below the top of the tree, and the line is 0 if it is not known.
type location struct {
	file string
	line int
}

func (l location) String() string {
	if l.line == 0 {
		return l.file
	}
	return fmt.Sprintf("%s:%d", l.file, l.line)
}

// adviser remembers what it has read for one job.
type adviser struct {
	Scene
	ctx        context.Context
	workspace  *workspace
	buildFiles map[string]*buildFile
	objects    map[string]*object
	// commands has the calls by their outputs.
	commands map[string]command
	// definers has the sources that seem to define a name.
	definers map[string][]string
	declared map[string][]string
	// words has the words of the tree's build files.
	words []mention
}

// inquiry is the search for one cause's remedy.
type inquiry struct {
	*adviser
	diagnose.Cause
	// command is the compiler's call that has failed. It is the zero command if that is not known.
	command command
}

// Improve changes the findings of the first few causes in place. It stops looking when ctx ends.
func Improve(ctx context.Context, scene Scene, causes []diagnose.Cause) {
	const most, longest = 5, 1200
	a := &adviser{Scene: scene, ctx: ctx, buildFiles: map[string]*buildFile{}, objects: map[string]*object{}, definers: map[string][]string{}}
	for _, cause := range causes[:min(len(causes), most)] {
		q := &inquiry{a, cause, a.failedCommand(cause)}
		// A search that was cut short may have missed the better answer.
		if r := firstOf(q.blameSandbox, q.byKind); r.text != "" && ctx.Err() == nil {
			cause.Remedy = finding.Printable(r.text, longest)
			for _, lead := range r.leads {
				cause.Leads = append(cause.Leads, finding.Printable(lead, longest))
			}
			if r.at.file != "" {
				cause.File, cause.Line = strings.ToValidUTF8(r.at.file, "?"), int32(r.at.line)
			}
		}
	}
}

func firstOf(searches ...func() remedy) remedy {
	for _, search := range searches {
		if r := search(); r.text != "" {
			return r
		}
	}
	return remedy{}
}

func (q *inquiry) byKind() remedy {
	switch q.GetKind() {
	case finding.HeaderMissing:
		return q.findHeader()
	case finding.LibraryMissing:
		return q.findLibrary()
	case finding.DependencyMissing:
		return q.findDependency()
	case finding.UndefinedReference, finding.UnresolvedSymbol:
		return q.findSymbol()
	case finding.ArchiveLinkedTwice:
		return q.findSecondArchive()
	case finding.DuplicateSymbol:
		return q.findSecondDefinition()
	case finding.MakeRuleMissing, finding.FileMissing:
		return q.findInput()
	case finding.CompileError, finding.WarningAsError:
		return q.findDeclaration()
	case finding.CompilerFlagUnsupported:
		return q.findFlag()
	}
	return remedy{}
}
