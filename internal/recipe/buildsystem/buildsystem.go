// Package buildsystem is the table of the build systems that kiln knows, with one file for each.
// Recipes, detection, the JSON Schema, agents and releases all take what they know of a build system from All.
package buildsystem

import (
	"regexp"
	"slices"

	"github.com/kiln/kiln/internal/cas/tree"
)

// All lists the build systems. If a tree has the markers of several, the first one wins.
var All = []System{autotools, cmake, meson, plainMake}

// The steps for which a build system can have a command.
const (
	StepAutogen   = "autogen"
	StepConfigure = "configure"
	StepMake      = "make"
	StepInstall   = "install"
	StepCheck     = "check"
)

// System describes one build system.
type System struct {
	// Name is the value of `system` in a recipe, in lower case.
	Name string
	// Markers are the files by which the system is detected.
	Markers []Marker
	// Tools are the programs whose versions nodes report.
	Tools []string
	// OutOfTree is true if the system builds in a separate directory, unless the recipe names one.
	OutOfTree bool
	// Commands returns the command line of each step that the system has. All but StepCheck run by default.
	Commands map[string]func(Job) []string
	// ConfigureArgs returns the arguments for a command that replaces the configure step. If it is nil, they are the recipe's.
	ConfigureArgs func(Job) []string
	// ExampleConfigureArg is shown in the recipe that `kiln init` writes. It may be empty.
	ExampleConfigureArg string
	// ConfigureLogs are patterns of the files that explain a failed configure.
	ConfigureLogs []string
	// DistCommand is the shell line that makes a source tarball. If it is empty, a release packs the commit's files.
	DistCommand string
}

// Marker is a file at the top of a tree that indicates a build system.
type Marker struct {
	File string
	// ProjectName finds the project's name in the file, as its first group. It may be nil.
	ProjectName *regexp.Regexp
	// Weak is true for a file that projects of other systems often have too, such as a Makefile.
	// Detection tries the weak markers only after the others of every system.
	Weak bool
	// InErrors is true if the error for a tree with no build system names this file.
	InErrors bool
}

// Job holds the values that commands are made from. Its paths are as the steps see them.
type Job struct {
	// Stage is the DESTDIR, which the install step also gets as a variable.
	Source, Build, Stage, Prefix string
	// ConfigureScript is relative to Source, or empty for the usual one.
	ConfigureScript         string
	ConfigureArgs, MakeArgs []string
	Parallelism             int
	// Kind returns the kind of file that the source tree has at a path.
	Kind func(path string) tree.Kind
}

// Named returns the build system with a name, or the zero System if there is none.
func Named(name string) System {
	for _, system := range All {
		if system.Name == name {
			return system
		}
	}
	return System{}
}

// Names returns the names of all build systems.
func Names() []string {
	var names []string
	for _, system := range All {
		names = append(names, system.Name)
	}
	return names
}

// Tools returns the tools of all build systems, each once.
func Tools() []string {
	var tools []string
	for _, system := range All {
		for _, tool := range system.Tools {
			if !slices.Contains(tools, tool) {
				tools = append(tools, tool)
			}
		}
	}
	return tools
}

// Arguments returns "$@" for a recipe's command that replaces the system's command for a step.
func (s System) Arguments(step string, job Job) []string {
	switch step {
	case StepConfigure:
		if s.ConfigureArgs == nil {
			return job.ConfigureArgs
		}
		return s.ConfigureArgs(job)
	case StepMake, StepInstall, StepCheck:
		return job.MakeArgs
	}
	return nil
}
