package buildsystem

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Meson is the name of that build system.
const Meson = "meson"

var meson = System{
	Name: Meson,
	Markers: []Marker{
		{File: "meson.build", ProjectName: regexp.MustCompile(`(?m)^\s*project\s*\(\s*'([^']+)'`), InErrors: true},
	},
	Tools:               []string{"meson", "ninja"},
	ExampleConfigureArg: "--buildtype=release",
	// A release builds and tests its tarball anyway, so Meson need not.
	DistCommand:   `git -C "$KILN_SOURCE" update-index -q --refresh; meson dist --no-tests`,
	OutOfTree:     true,
	ConfigureArgs: mesonArgs,
	Commands: map[string]func(Job) []string{
		StepConfigure: func(job Job) []string {
			return slices.Concat([]string{"meson", "setup"}, mesonArgs(job), []string{job.Build, job.Source})
		},
		StepMake: func(job Job) []string {
			return append([]string{"ninja", "-j", strconv.Itoa(job.Parallelism)}, job.MakeArgs...)
		},
		StepInstall: func(Job) []string { return []string{"meson", "install"} },
		StepCheck: func(job Job) []string {
			return []string{"meson", "test", "--print-errorlogs", "--num-processes", strconv.Itoa(job.Parallelism)}
		},
	},
	ConfigureLogs: []string{"meson-logs/meson-log.txt"},
}

// mesonArgs asks for lib/, since Meson's default differs between distributions.
// It does not if the recipe sets libdir, because Meson refuses an option that is given twice.
func mesonArgs(job Job) []string {
	args := []string{"--prefix=" + job.Prefix}
	if !slices.ContainsFunc(job.ConfigureArgs, func(arg string) bool {
		return strings.HasPrefix(arg, "--libdir") || strings.HasPrefix(arg, "-Dlibdir=") || strings.HasPrefix(arg, "libdir=")
	}) {
		args = append(args, "--libdir=lib")
	}
	return append(args, job.ConfigureArgs...)
}
