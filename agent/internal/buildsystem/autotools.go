package buildsystem

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
)

var autotools = System{
	ConfigureArgs: autoconfArgs,
	Commands: map[string]func(Job) []string{
		recipe.StepAutogen: autogen,
		recipe.StepConfigure: func(job Job) []string {
			return append(runScript(job, job.Build, cmp.Or(job.ConfigureScript, "configure")), autoconfArgs(job)...)
		},
		recipe.StepMake:    func(job Job) []string { return runMake(job) },
		recipe.StepInstall: func(job Job) []string { return runMakeInstall(job) },
		recipe.StepCheck:   func(job Job) []string { return runMakeCheck(job) },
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

// runScript runs a script of the tree from dir. One from a zip file has lost its executable bit.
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
