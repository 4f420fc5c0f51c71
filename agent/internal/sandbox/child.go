package sandbox

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// child is a process that has been started.
type child struct {
	cmd    *exec.Cmd
	output *os.File
	status *os.File // bwrap's reports; nil without it
	// lifeline is a pipe whose end has the reaper, or bwrap's guard, kill the step.
	lifeline *os.File
	cgroup   *cgroup
	// supervisors is how many levels of kiln's own processes lie between cmd and the job's.
	supervisors int
}

func (s *Sandbox) start(p Process) (*child, error) {
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer outputEnd.Close()
	c, err := s.startWith(p, stdio{out: outputEnd, err: outputEnd})
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	c.output = output
	return c, nil
}

// stdio is a child's own ends of its streams.
type stdio struct {
	in       io.Reader
	out, err *os.File
	// terminal says that they are one, which is to control the command's session.
	terminal bool
}

func (s *Sandbox) startWith(p Process, streams stdio) (_ *child, err error) {
	c := &child{cmd: &exec.Cmd{
		// The shell looks the command up on the job's PATH, and reports a missing one as a shell does.
		Path: "/bin/sh", Args: slices.Concat([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, p.Argv),
		Dir: p.Dir, Env: append([]string{}, p.Env...), Stdin: streams.in, Stdout: streams.out, Stderr: streams.err,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	if p.Supervised {
		c.supervisors++
	}
	if s.Enabled() {
		c.supervisors++
		if streams.terminal {
			err = c.takeTerminal()
		}
		err = errors.Join(err, c.wrap(s.bwrap, s.bwrapOptions(p)), c.guard())
	} else {
		err = c.supervise()
	}
	if err == nil && p.Memory > 0 && s.cgroups != "" {
		if c.cgroup, err = newCgroup(s.cgroups, p.Memory); err == nil {
			c.cmd.SysProcAttr.UseCgroupFD, c.cmd.SysProcAttr.CgroupFD = true, int(c.cgroup.Fd())
		}
	}
	own := c.cmd.ExtraFiles
	if err == nil {
		const firstExtra = 3
		c.cmd.ExtraFiles = slices.Concat(own, make([]*os.File, FirstFile-firstExtra-len(own)), p.Files)
		err = c.cmd.Start()
	}
	closeAll(own) // The child has its own.
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// supervise puts the reaper around the command.
func (c *child) supervise() error {
	held, lifeline, err := os.Pipe()
	c.lifeline, c.cmd.ExtraFiles = lifeline, []*os.File{held}
	c.cmd.Path, c.cmd.Args = "/proc/self/exe", append([]string{reaperName}, c.cmd.Args...)
	return err
}

// wrap puts bwrap around the command. The job's environment is among the options, which go by a file:
// in bwrap's own environment an LD_PRELOAD would run outside the sandbox, and its arguments are public.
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
	if p.Network {
		options = append(options, "--share-net")
	}
	if p.FixedIdentity {
		options, p.Binds = append(options, identityOptions...), slices.Concat(s.identity, p.Binds)
	}
	if os.Geteuid() == 0 { // Else root's jobs could unmount what hides the agent's data.
		options = append(options, "--cap-drop", "ALL")
	}
	for _, variable := range p.Env {
		name, value, _ := strings.Cut(variable, "=")
		options = append(options, "--setenv", name, value)
	}
	return append(options, s.view(p).args()...)
}

// ranCommand reports whether bwrap came as far as the command. Its own failures exit with 1 too.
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
	c.cgroup.remove()
}
