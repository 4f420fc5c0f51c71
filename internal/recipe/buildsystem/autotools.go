package buildsystem

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kiln/kiln/internal/cas/tree"
)

// Autotools is the name of the build system of autoconf, automake and libtool.
const Autotools = "autotools"

var autoconfName = regexp.MustCompile(`(?m)^\s*AC_INIT\(\s*\[*([^\[\],()$]+?)\]*\s*,`)

var autotools = System{
	Name: Autotools,
	Markers: []Marker{
		{File: "configure.ac", ProjectName: autoconfName, InErrors: true},
		{File: "configure.in", ProjectName: autoconfName},
		{File: "configure", ProjectName: regexp.MustCompile(`(?m)^PACKAGE_NAME='([^']+)'`), Weak: true, InErrors: true},
		{File: "autogen.sh", Weak: true},
		{File: "autogen.pl", Weak: true},
	},
	Tools:               []string{"make", "autoconf", "automake", "libtoolize", "m4", "pkg-config"},
	ExampleConfigureArg: "--disable-static",
	DistCommand:         "make -w dist",
	ConfigureArgs:       autoconfArgs,
	Commands: map[string]func(Job) []string{
		StepAutogen: autogen,
		StepConfigure: func(job Job) []string {
			return append(runScript(job, job.Build, cmp.Or(job.ConfigureScript, "configure")), autoconfArgs(job)...)
		},
		StepMake:    func(job Job) []string { return runMake(job) },
		StepInstall: func(job Job) []string { return runMakeInstall(job) },
		StepCheck:   func(job Job) []string { return runMakeCheck(job, "--keep-going") }, // Or the first directory with a failed test is the last.
	},
	ConfigureLogs: []string{"**/config.log"},
}

func autoconfArgs(job Job) []string {
	return append([]string{"--prefix=" + job.Prefix}, job.ConfigureArgs...)
}

// autogen prefers the project's own script, which may do more than autoreconf: Open MPI's patches configure.
func autogen(job Job) []string {
	for _, script := range []string{"autogen.sh", "autogen.pl", "bootstrap.sh", "bootstrap", "buildconf"} {
		if kind := job.Kind(script); kind.IsFile() || kind == tree.Symlink {
			return runScript(job, job.Source, script)
		}
	}
	return []string{"autoreconf", "--force", "--install"}
}

// runScript returns the command that runs a script of the tree from dir.
// It names an interpreter if the script is not executable, as happens to one from a zip file.
func runScript(job Job, dir, script string) []string {
	relative, _ := filepath.Rel(dir, path.Join(job.Source, script)) // Both are absolute.
	if !strings.HasPrefix(relative, "../") {
		relative = "./" + relative
	}
	switch {
	case job.Kind(path.Clean(script)) != tree.File:
		return []string{relative}
	case path.Ext(script) == ".pl":
		return []string{"perl", relative}
	}
	return []string{"bash", relative}
}
