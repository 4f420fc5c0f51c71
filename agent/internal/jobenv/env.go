// Package jobenv builds the environment of a job's processes: directories, SDKs, variables and devices. Steps and shells share it.
package jobenv

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/agent/internal/installs"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe/buildsystem"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Node is what all jobs on a node share. Its Machine is as it was when the job started.
type Node struct {
	Host     probe.Host
	Machine  *kilnv1.Machine
	Sandbox  *sandbox.Sandbox
	Trees    *tree.Reader
	SDKViews *SDKViews
	Installs *installs.Cache
}

// Env is a job's environment. It is immutable: the methods whose names start with With return a copy with more in it.
type Env struct {
	Node       *Node
	Assignment *kilnv1.Assignment
	Spec       *kilnv1.JobSpec
	System     buildsystem.System
	// Dirs are the directories as the node sees them, and Places as the job's processes see them.
	Dirs   workspace.Dirs
	Places Places
	// Machine and Files are the node's, with the image's software in its place once WithImage has set Image.
	Machine *kilnv1.Machine
	Files   rootfs.FS
	Image   *Image
	// SDKs are set by WithSDKs. shared are the node's directories that they need.
	SDKs   []*SDK
	shared []string
	// Vars and Commands are set by WithVariables.
	Vars     Variables
	Commands buildsystem.Job
}

// New returns the environment of a job in dirs, with no SDKs and no variables yet.
func New(node *Node, assignment *kilnv1.Assignment, dirs workspace.Dirs) Env {
	e := Env{Node: node, Machine: node.Machine, Assignment: assignment, Spec: assignment.GetSpec(), Dirs: dirs,
		System: buildsystem.Named(assignment.GetSpec().GetSystem())}
	e.Places = e.findPlaces()
	return e
}

// WithSDKs adds the job's SDKs, and what other builds have installed for it. fetch gets the blobs of such a use.
func (e Env) WithSDKs(fetch func(*kilnv1.Use) error) (_ Env, err error) {
	for _, offered := range e.Assignment.GetSdks() {
		if !e.IsInImage(offered) {
			if e, err = e.withNodeSDK(offered); err != nil {
				return e, err
			}
		}
		view, err := e.Node.SDKViews.view(offered, e)
		if err != nil {
			return e, fmt.Errorf("preparing an SDK: %w", err)
		} else if view.dir != "" {
			e = e.withShared(view.dir)
		}
		e.SDKs = append(slices.Clip(e.SDKs), view)
	}
	// The uses that the recipe names come last, and so first on the search paths.
	for _, use := range slices.Backward(e.Assignment.GetUses()) {
		view, err := e.viewUse(use, func() error { return fetch(use) })
		if err != nil {
			return e, fmt.Errorf("getting %s from build %d: %w", use.GetName(), use.GetBuildId(), err)
		}
		e = e.withShared(view.GetPath())
		if e.SDKs = append(slices.Clip(e.SDKs), view); use.GetName() == kilnv1.OwnInstall {
			e.Places.Prefix = view.Home
		}
	}
	return e, nil
}

// BaseVariables returns the image's variables, kiln's own, and those of the SDKs. Of the agent's environment, only PATH is passed on.
func (e Env) BaseVariables() Variables {
	v := e.systemVariables(Variables{
		"HOME": e.Places.Home, "TMPDIR": e.Places.Temp, "USER": "kiln", "LOGNAME": "kiln", "SHELL": "/bin/sh", "TERM": "dumb",
		"LC_ALL": "C",
		// The sandbox has only one user, so chown fails there with an error that fakeroot does not expect.
		"FAKEROOTDONTTRYCHOWN": "1",
		// Without this, git in a tree with no repository would find one that contains the agent's data directory.
		"GIT_CEILING_DIRECTORIES": filepath.Dir(e.Places.Source),
		"KILN_SOURCE":             e.Places.Source, "KILN_PREFIX": e.Places.Prefix, "KILN_JOBS": strconv.Itoa(e.parallelism()),
	})
	for _, view := range e.SDKs {
		if view.addTo(v, e.Files); view.GetName() == "hpcx" {
			e.addHPCX(v, view.Home)
		}
	}
	return v
}

// WithVariables takes the variables that the recipe's setup has left, adds the recipe's env, and expands the recipe's arguments.
func (e Env) WithVariables(v Variables) (_ Env, err error) {
	if err := v.assign(e.Spec.GetEnv()); err != nil {
		return e, err
	}
	e.shortenCompilers(v)
	e.Vars, e.Commands = v, buildsystem.Job{
		Source: e.Places.Source, Build: e.Places.Build, Stage: e.Places.Stage, Prefix: e.Places.Prefix,
		ConfigureScript: e.Spec.GetConfigureScript(), Parallelism: e.parallelism(), Kind: e.Delivered,
	}
	if e.Commands.ConfigureArgs, err = v.expandAll(e.Spec.GetConfigureArgs(), "a configure argument"); err != nil {
		return e, err
	}
	e.Commands.MakeArgs, err = v.expandAll(e.Spec.GetMakeArgs(), "a make argument")
	return e, err
}

// TestVariables returns the variables that only the tests get. They can refer to those in the check step's environment.
func (e Env) TestVariables(stepEnv []string) (Variables, error) {
	all, own := ParseVariables(strings.Join(stepEnv, "\x00")), Variables{}
	err := all.assign(e.Spec.GetTests().GetEnv())
	for _, variable := range e.Spec.GetTests().GetEnv() {
		own[variable.GetName()] = all[variable.GetName()]
	}
	return own, err
}

// Cores is the job's share of the node's cores.
func (e Env) Cores() int {
	if machine := e.Node.Machine; !e.Assignment.GetExclusive() {
		return int(max(1, machine.GetCores()/max(1, machine.GetSlots())))
	}
	return int(e.Node.Machine.GetCores())
}

// parallelism is the job's -j: its share of the cores, as far as there is memory for that many compilers.
func (e Env) parallelism() int {
	const bytesPerCompiler = 1 << 30
	machine := e.Node.Machine
	compilers := int64(machine.GetCores())
	if memory := machine.GetMemoryBytes(); memory > 0 {
		compilers = min(compilers, (memory+bytesPerCompiler/2)/bytesPerCompiler)
	}
	if !e.Assignment.GetExclusive() {
		compilers /= int64(max(1, machine.GetSlots()))
	}
	if memory := e.Spec.GetMemoryBytes(); memory > 0 {
		compilers = min(compilers, memory/bytesPerCompiler)
	}
	return int(max(1, compilers))
}

// Tree returns the job's source tree.
func (e Env) Tree() blob.Digest {
	root, _ := blob.Parse(e.Assignment.GetSource().GetTree()) // A shell has none.
	return root
}

// Delivered returns the kind of file that the source tree has at a path.
func (e Env) Delivered(path string) tree.Kind {
	entry, _ := e.Node.Trees.Lookup(e.Tree(), path) // The workspace has just read this tree.
	return entry.Kind
}

// Process returns a process in the job's environment, with no output set.
func (e Env) Process(v Variables, dir string, binds []sandbox.Bind, argv []string) sandbox.Process {
	p := sandbox.Process{
		Argv: argv, Env: e.withSecrets(e.withDevices(v)).List(), Dir: dir, Devices: e.deviceNodes(),
		Binds: slices.Concat(e.Places.binds, binds, e.sdkOverlays()), Shared: slices.Clip(e.shared), Network: e.Spec.GetNetwork(), Memory: e.Spec.GetMemoryBytes(),
		FixedIdentity: e.Spec.GetFixedIdentity(),
	}
	if e.Image != nil {
		p.Image, p.Emulate, p.Binds = e.Image.root, e.Assignment.GetEmulate(), slices.Concat(e.Image.driver, p.Binds)
	}
	return p
}

// withSecrets adds the secrets to one process's variables. They are never in Vars, so no argument of a command gets one.
func (e Env) withSecrets(v Variables) Variables {
	for _, secret := range e.Assignment.GetSecrets() {
		if slices.Contains(e.Spec.GetSecrets(), secret.GetName()) {
			v[secret.GetName()] = secret.GetValue()
		}
	}
	return v
}

// Hidden returns a test for the node's paths that the job cannot see.
func (e Env) Hidden() func(path string) bool {
	if e.Image != nil { // Files has nothing else.
		return func(string) bool { return false }
	}
	return e.Node.Sandbox.HiddenFrom(sandbox.Process{Shared: e.shared})
}

// hides reports whether the job cannot see a path of its root, unless an SDK has it.
func (e Env) hides(path string) bool { return e.Image == nil && e.Node.Sandbox.Hides(path) }

// IsAccountedFor is true for paths that belong to the job or to an SDK, or that the job cannot see.
func (e Env) IsAccountedFor(path string) bool {
	own := []string{SandboxTop, "/dev", "/proc", "/sys", e.Dirs.Dir()}
	return path == e.Places.Prefix || path == e.Places.Temp ||
		slices.ContainsFunc(append(own, e.SDKDirs()...), func(dir string) bool { return disk.Within(path, dir) }) ||
		e.hides(path)
}

// Identity changes when the tools, the packages, the SDKs, or a directory that the job names do. It is for steps that were not traced.
func (e Env) Identity() blob.Digest {
	v := e.Vars.Clone()
	var parts []string
	for _, view := range e.SDKs {
		parts = append(parts, view.Identity.String())
	}
	if e.Image != nil {
		return DigestOf(append(parts, e.Image.identity()))
	}
	parts = append(parts, e.Node.Host.ToolchainIdentity(v["PATH"], strings.Fields(v["CC"]+" "+v["CXX"]+" "+v["FC"])...).String())
	for _, name := range []string{"PATH", "SHELL", "GIT_CEILING_DIRECTORIES"} {
		delete(v, name)
	}
	named := probe.NamedPathsIdentity(slices.Concat(e.Commands.ConfigureArgs, e.Commands.MakeArgs, v.List()), e.IsAccountedFor)
	return DigestOf(append(parts, named.String()))
}

// DigestOf digests a list of words.
func DigestOf(words []string) blob.Digest { return blob.Sum(fmt.Appendf(nil, "%q", words)) }
