package jobenv

import (
	"cmp"
	"os"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/disk"
)

// Packaging tools write outside the usual directories: dpkg-buildpackage to the parent of the source tree, and rpmbuild to /var/tmp.
// A job gets both, with nothing of an earlier job. They are no part of its kept outputs, so a command that has used them always runs again.
func (e Env) scratchBinds() []sandbox.Bind {
	return []sandbox.Bind{
		{From: e.Dirs.Scratch() + "/parent", To: SandboxTop, Writable: true},
		{From: e.Dirs.Scratch() + "/var-tmp", To: sandbox.VarTemp, Writable: true},
	}
}

// mountPoints are all that a job may get in SandboxTop. They are made beforehand, so that every step finds the same there.
var mountPoints = []string{"build", "cache", "ccache", "home", "src", "stage"}

// ClearScratch must be called before the job's first process.
func (e Env) ClearScratch() error {
	if !e.Node.Sandbox.Enabled() {
		return nil
	}
	binds := e.scratchBinds()
	err := cmp.Or(disk.RemoveAll(e.Dirs.Scratch()), os.MkdirAll(binds[0].From, 0o777), os.Mkdir(binds[1].From, 0o777))
	for _, name := range mountPoints {
		err = cmp.Or(err, os.Mkdir(binds[0].From+"/"+name, 0o777))
	}
	return err
}
