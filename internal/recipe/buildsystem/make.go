package buildsystem

import (
	"slices"
	"strconv"
	"strings"
)

// Make is the name of the build system for hand-written makefiles.
const Make = "make"

var plainMake = System{
	Name: Make,
	Markers: []Marker{
		{File: "GNUmakefile", Weak: true},
		{File: "Makefile", Weak: true, InErrors: true},
		{File: "makefile", Weak: true},
	},
	Tools: []string{"make"},
	Commands: map[string]func(Job) []string{
		StepMake:    func(job Job) []string { return runMake(job, prefixVariables(job)...) },
		StepInstall: func(job Job) []string { return runMakeInstall(job, prefixVariables(job)...) },
		StepCheck:   func(job Job) []string { return runMakeCheck(job, prefixVariables(job)...) },
	},
	ConfigureLogs: []string{"**/config.log"},
}

// prefixVariables sets the prefix under both of the names that hand-written makefiles use.
func prefixVariables(job Job) []string {
	return []string{"PREFIX=" + job.Prefix, "prefix=" + job.Prefix}
}

// runMake passes -w so that make prints its directories, since paths in diagnostics are relative to them.
// The recipe's arguments come last, so that they win.
func runMake(job Job, args ...string) []string {
	return slices.Concat([]string{"make", "-w", "-j" + strconv.Itoa(job.Parallelism)}, args, job.MakeArgs)
}

// runMakeInstall is serial, since many install hooks depend on their order. It leaves out the
// recipe's targets, such as "all", which belong to the make step.
func runMakeInstall(job Job, variables ...string) []string {
	return slices.Concat([]string{"make", "-w"}, variables, withoutTargets(job.MakeArgs), []string{"install", "DESTDIR=" + job.Stage})
}

func runMakeCheck(job Job, args ...string) []string {
	job.MakeArgs = withoutTargets(job.MakeArgs)
	return append(runMake(job, args...), "check")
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
