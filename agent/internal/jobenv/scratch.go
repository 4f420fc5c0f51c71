package jobenv

import (
	"cmp"
	"os"
	"path"
	"strings"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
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

// Locate takes a path or a pattern that starts with "~/" or "../", as a step in the build directory would.
// It returns the job's directory on the node that this leads into, or "", and the rest of the path.
func (e Env) Locate(name string) (dir, rest string) {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		return e.Dirs.Home(), rest
	}
	parent := e.Dirs.Dir()
	if e.Node.Sandbox.Enabled() {
		parent = e.scratchBinds()[0].From
	}
	places := e.Places
	for _, bind := range []sandbox.Bind{{From: e.Dirs.Source(), To: places.Source}, {From: e.Dirs.Build(), To: places.Tops[trace.Build]},
		{From: e.Dirs.Home(), To: places.Home}, {From: parent, To: path.Dir(places.Source)}} {
		if rest, isBelow := strings.CutPrefix(path.Join(places.Build, name), bind.To+"/"); isBelow {
			return bind.From, rest
		}
	}
	return "", ""
}
