package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/spawn"
)

// child is a process that has been started.
type child struct {
	cmd    *exec.Cmd
	output *os.File
	status *os.File // bwrap's reports; nil without it
	// lifeline is a pipe. When it closes, the reaper or bwrap's guard kills the step.
	lifeline *os.File
	cgroup   *cgroup
	spawner  *spawn.Client
	// supervisors is how many levels of kiln's own processes lie between cmd and the job's.
	supervisors int
	// view and mountsAtStart are nil without bwrap.
	view          *view
	mountsAtStart []*mountinfo.Info
}

func (s *Sandbox) start(p Process) (_ *child, err error) {
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer outputEnd.Close()
	c := &child{output: output, cmd: &exec.Cmd{Dir: p.Dir, Env: append([]string{}, p.Env...), Stdout: outputEnd, Stderr: outputEnd,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}}}
	if p.Supervised {
		c.supervisors++
		c.cmd.Args = p.Argv
	} else if len(p.Argv) > 0 {
		c.cmd.Args = spawn.ByShell(p.Argv)
	}
	if s.Enabled() {
		err = s.confine(c, p)
	} else {
		err = c.supervise(s.taskLimit(), len(p.Files))
	}
	var spawnEnd *os.File
	if err == nil {
		c.spawner, spawnEnd, err = spawn.NewClient()
	}
	if err == nil && p.Memory > 0 && s.cgroups != "" {
		if c.cgroup, err = newCgroup(s.cgroups, p.Memory); err == nil {
			c.cmd.SysProcAttr.UseCgroupFD, c.cmd.SysProcAttr.CgroupFD = true, int(c.cgroup.Fd())
		}
	}
	const firstExtra = 3
	own := slices.Concat(c.cmd.ExtraFiles, make([]*os.File, spawnFD-firstExtra-len(c.cmd.ExtraFiles)), []*os.File{spawnEnd})
	if err == nil {
		c.cmd.ExtraFiles = slices.Concat(own, p.Files)
		err = c.cmd.Start()
	}
	for _, file := range own { // The child has its own.
		_ = file.Close()
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// confine puts the sandbox around the command.
func (s *Sandbox) confine(c *child, p Process) error {
	c.supervisors++
	if p.Started != nil {
		c.supervisors++
	}
	handler, canEmulate := s.handlers[p.Emulate]
	if p.Emulate != "" && !canEmulate {
		return fmt.Errorf("this node can no longer emulate %s", p.Emulate)
	}
	p.Binds = slices.Concat(s.accountFiles(p), p.Binds)
	c.mountsAtStart = s.hostMounts.check()
	s.localDaemons.look()
	c.view = s.view(p)
	sockets := append(s.allowedSockets(c.view), p.Sockets...)
	if !s.landlock.guardsSocketFiles() {
		c.view.coverSockets(sockets)
	}
	if !s.landlock.guardsWrites() && mountsPropagate() {
		c.freezeMounts()
	}
	c.cmd.Args = entryCommand(p, entryLimits{Tasks: s.taskLimit(), Landlock: landlockRules{s.landlock, c.view.writable(), sockets},
		FakesRoot: p.isRoot(), Stays: p.Started != nil, Files: len(p.Files)}, c.cmd.Args)
	err := errors.Join(c.view.checkMountPoints(), c.wrap(s.bwrap, append(s.bwrapOptions(p), c.view.args()...)), c.guard())
	if handler != "" {
		c.emulate(handler)
	}
	entry, openErr := os.Open("/proc/self/exe")
	c.cmd.ExtraFiles = append(c.cmd.ExtraFiles, entry)
	return errors.Join(err, openErr)
}

// freezeMounts keeps the host's later mounts out of the sandbox, where they would be writable.
// bwrap always accepts new mounts, so it starts in a namespace that gets none. Go makes the mounts of an unshared namespace private.
func (c *child) freezeMounts() {
	attributes, uid, gid := c.cmd.SysProcAttr, os.Getuid(), os.Getgid()
	attributes.Cloneflags, attributes.Unshareflags = syscall.CLONE_NEWUSER, syscall.CLONE_NEWNS
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
}

// supervise puts the reaper around the command.
func (c *child) supervise(taskLimit, files int) error {
	held, lifeline, err := os.Pipe()
	c.lifeline, c.cmd.ExtraFiles = lifeline, []*os.File{held}
	c.cmd.Path, c.cmd.Args = "/proc/self/exe", append([]string{reaperName, strconv.Itoa(taskLimit), strconv.Itoa(files)}, c.cmd.Args...)
	return err
}

// wrap puts bwrap around the command.
// The job's environment is passed as options in a file, because an LD_PRELOAD in bwrap's own environment would run
// outside the sandbox, and because every user can read its arguments.
func (c *child) wrap(bwrap string, options []string) error {
	fd, err := unix.MemfdCreate("bwrap", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	optionsFile := os.NewFile(uintptr(fd), "bwrap")
	_, writeErr := optionsFile.WriteString(strings.Join(options, "\x00") + "\x00")
	_, seekErr := optionsFile.Seek(0, io.SeekStart)
	status, statusEnd, err := os.Pipe()
	c.status, c.cmd.ExtraFiles = status, []*os.File{optionsFile, statusEnd}
	c.cmd.Path, c.cmd.Dir, c.cmd.Env, c.cmd.SysProcAttr.Pdeathsig = bwrap, "/", []string{}, syscall.SIGKILL
	c.cmd.Args = slices.Concat([]string{bwrap, "--args", "3", "--json-status-fd", "4", "--"}, c.cmd.Args)
	if slices.ContainsFunc(options, func(option string) bool { return strings.ContainsRune(option, 0) }) {
		return errors.New("a path or a variable holds a NUL, which would end it early")
	}
	return errors.Join(writeErr, seekErr, err)
}

func (s *Sandbox) bwrapOptions(p Process) []string {
	options := []string{"--unshare-all", "--die-with-parent", "--chdir", p.Dir}
	if p.Network || s.openNetwork != "" {
		options = append(options, "--share-net")
	}
	isEmulated := s.handlers[p.Emulate] != ""
	if os.Geteuid() == 0 || isEmulated { // Else root's jobs could unmount what hides the agent's data.
		options = append(options, "--cap-drop", "ALL")
	}
	switch {
	case p.isRoot():
		options = append(options, rootOptions...)
	case p.FixedIdentity:
		options = append(options, identityOptions...)
	case isEmulated:
		options = append(options, ownUserOptions()...)
	}
	if p.Hostname != "" {
		options = append(options, "--hostname", p.Hostname)
	}
	for _, variable := range p.Env {
		name, value, _ := strings.Cut(variable, "=")
		options = append(options, "--setenv", variablePrefix+name, value)
	}
	return options
}

// ranCommand reports whether bwrap started the command. The exit code cannot tell, since bwrap's own failures exit with 1 too.
func (c *child) ranCommand() bool {
	for decoder := json.NewDecoder(c.status); ; {
		var report struct {
			ExitCode *int `json:"exit-code"`
		}
		if decoder.Decode(&report) != nil {
			return false
		}
		if report.ExitCode != nil {
			return true
		}
	}
}

func (c *child) close() {
	_ = c.output.Close()
	_ = c.status.Close()
	_ = c.lifeline.Close()
	if c.spawner != nil {
		c.spawner.Close()
	}
	c.cgroup.remove()
}
