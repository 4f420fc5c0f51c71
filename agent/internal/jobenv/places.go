package jobenv

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/disk"
)

// SandboxTop is where every sandbox has the workspace. A fixed path keeps the node's real paths out of what is built.
const SandboxTop = "/kiln"

// Places are a job's directories, as its steps see them.
type Places struct {
	Source, Build, Stage, Home, Temp, Prefix string
	// HostBuild is Build, as the agent sees it.
	HostBuild string
	// Tops has the directory for each of trace.Tops. Build may be inside the source tree instead.
	Tops  map[string]string
	binds []sandbox.Bind
}

func (e Env) findPlaces() Places {
	w := e.Dirs
	p := Places{Source: w.Source(), Build: w.Build(), Stage: w.Stage(), Home: w.Home(), Temp: w.Temp(), Prefix: w.Prefix()}
	if e.Node.Sandbox.Enabled() {
		p.binds = e.scratchBinds()
		// Each is a mount of its own, so that a job cannot swap one for a symlink.
		for _, dir := range []*string{&p.Source, &p.Build, &p.Stage, &p.Home, &p.Temp} {
			inside := path.Join(SandboxTop, path.Base(*dir))
			if dir == &p.Temp {
				inside = "/tmp"
			}
			p.binds, *dir = append(p.binds, sandbox.Bind{From: *dir, To: inside, Writable: true}), inside
		}
		p.Prefix = e.Spec.GetPrefix()
	}
	p.HostBuild, p.Tops = w.Build(), map[string]string{trace.Source: p.Source, trace.Build: p.Build, trace.Home: p.Home, trace.Temp: p.Temp}
	if dir := e.Spec.GetBuildDir(); dir != "" || !e.System.OutOfTree {
		p.Build, p.HostBuild = path.Join(p.Source, dir), path.Join(w.Source(), dir)
	}
	return p
}

// stagedPrefix is where an install into the stage puts the prefix.
func (e Env) stagedPrefix() string { return path.Join(e.Dirs.Stage(), e.Places.Prefix) }

// CheckStaged returns an error if a job has replaced the staged prefix with something that the agent must not follow, such as a symlink.
func (e Env) CheckStaged(prefix string) error {
	if !workspace.IsRealDir(e.Dirs.Stage(), prefix) {
		return verdict.Failf("install replaced its prefix %s with a file or a symlink", prefix)
	}
	return nil
}

// PrefixBinds shows the staged install at its prefix. It is writable for the install step,
// so that a makefile which knows no DESTDIR installs there too.
func (e Env) PrefixBinds(writable bool) []sandbox.Bind {
	if !e.Node.Sandbox.Enabled() || e.prefixHoldsTools() {
		return nil
	}
	return []sandbox.Bind{{From: e.stagedPrefix(), To: e.Places.Prefix, Writable: writable}}
}

// CreatePrefix makes the prefix in a stage that has just been emptied.
func (e Env) CreatePrefix() error {
	if prefix := e.Places.Prefix; e.Node.Sandbox.Enabled() && !e.hides(prefix) {
		if info, err := e.Files.Stat(prefix); errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
			return verdict.Failf("the prefix %s lies in the place of a file of the node or the image", prefix).WithRemedy("choose another")
		}
	}
	return os.MkdirAll(e.stagedPrefix(), 0o777)
}

// ShowPrefix must be called before a process that has PrefixBinds. Without a sandbox, it links the prefix to the stage.
func (e Env) ShowPrefix() error {
	if err := e.CheckStaged(e.Places.Prefix); err != nil || e.Node.Sandbox.Enabled() {
		return err
	}
	_ = os.Remove(e.Places.Prefix) // An earlier step's link, if any.
	return os.Symlink(e.stagedPrefix(), e.Places.Prefix)
}

// StageDirs returns the directories through which the install step can write to the stage.
func (e Env) StageDirs() []string {
	if e.Node.Sandbox.Enabled() && e.prefixHoldsTools() {
		return []string{e.Places.Stage}
	}
	return []string{e.Places.Stage, e.Places.Prefix}
}

// prefixHoldsTools reports whether a mount at the prefix, say /usr, would hide what the steps need.
func (e Env) prefixHoldsTools() bool { return e.holdsTools(e.Places.Prefix) }

func (e Env) holdsTools(prefix string) bool {
	needed := []string{"/usr/bin", "/usr/lib", "/usr/lib64", "/usr/include", "/usr/share", "/bin", "/lib", "/lib64", "/etc", "/tmp", "/var/tmp"}
	for _, tool := range e.Machine.GetTools() {
		needed = append(needed, tool.GetPath())
	}
	if e.Image != nil {
		needed = append(needed, e.Image.ownSoftware()...)
	}
	return slices.ContainsFunc(append(needed, e.SDKDirs()...), func(dir string) bool { return disk.Within(dir, prefix) })
}

// visiblePrefix is where later steps find the installed tree.
func (e Env) visiblePrefix() string {
	if e.Node.Sandbox.Enabled() && e.prefixHoldsTools() {
		return strings.TrimSuffix(e.Places.Stage+e.Places.Prefix, "/")
	}
	return e.Places.Prefix
}

// AddPrefixTo adds the installed tree to the search paths in a process's variables.
func (e Env) AddPrefixTo(env Variables) {
	env.Prepend("PATH", e.visiblePrefix()+"/bin")
	env.Prepend("LD_LIBRARY_PATH", e.visiblePrefix()+"/lib", e.visiblePrefix()+"/lib64")
}
