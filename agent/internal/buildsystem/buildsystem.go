// Package buildsystem knows the commands of each build system's steps.
package buildsystem

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
)

// Job is what commands are made from. Its paths are as the steps see them.
type Job struct {
	Source, Build, Stage, Prefix string
	// ConfigureScript is relative to Source, or empty for the usual one.
	ConfigureScript         string
	ConfigureArgs, MakeArgs []string
	Parallelism             int
	// Kind tells what the delivered tree has at a path.
	Kind func(path string) tree.Kind
}

// System is one build system.
type System struct {
	// BesideTree is true if it builds outside the tree unless the recipe says otherwise.
	BesideTree bool
	// ConfigureArgs are the arguments of the configure step.
	ConfigureArgs func(Job) []string
	// Commands has the steps that the system has a command for.
	Commands map[string]func(Job) []string
	// ConfigureLogs are patterns of the files that explain a failed configure.
	ConfigureLogs []string
}

// Systems are the build systems, by their names in a recipe.
var Systems = map[string]System{
	recipe.Autotools: autotools,
	recipe.CMake:     cmake,
	recipe.Meson:     meson,
	recipe.Make:      plainMake,
}

// Arguments returns "$@" for a command that replaces a step's own.
func (s System) Arguments(step string, job Job) []string {
	switch step {
	case recipe.StepConfigure:
		return s.ConfigureArgs(job)
	case recipe.StepMake, recipe.StepInstall, recipe.StepCheck:
		return job.MakeArgs
	}
	return nil
}

// runMake has make name its directories, which a path in a diagnostic is relative to.
// The recipe's arguments come last, so that they win.
func runMake(job Job, args ...string) []string {
	return slices.Concat([]string{"make", "-w", "-j" + strconv.Itoa(job.Parallelism)}, args, job.MakeArgs)
}

// runMakeInstall is serial, since many install hooks count on their order. It leaves out the
// recipe's targets, such as "all", which belong to the make step.
func runMakeInstall(job Job, variables ...string) []string {
	return slices.Concat([]string{"make", "-w"}, variables, withoutTargets(job.MakeArgs), []string{"install", "DESTDIR=" + job.Stage})
}

func runMakeCheck(job Job, variables ...string) []string {
	job.MakeArgs = withoutTargets(job.MakeArgs)
	return append(runMake(job, variables...), "check")
}

func withoutTargets(args []string) []string {
	var kept []string
	for i, arg := range args {
		isValue := i > 0 && slices.Contains([]string{"-C", "-f", "-I", "-o", "-W", "--directory", "--file"}, args[i-1])
		_, notNumber := strconv.ParseFloat(arg, 64)
		if isValue || notNumber == nil || strings.HasPrefix(arg, "-") || strings.Contains(arg, "=") {
			kept = append(kept, arg)
		}
	}
	return kept
}
