// Package sandbox starts and stops a job's processes, under bubblewrap where that works.
// It keeps to the options of bubblewrap 0.4, which EL8 ships.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// Options configure the sandbox for every job on a node.
type Options struct {
	// Secrets are directories and files that no job may read.
	Secrets []string
	// Mounts are shown read-only, though they lie in a home or in /tmp.
	Mounts []string
	// IdentityDir is where the files for Process.FixedIdentity are kept. If it is empty, the identity is not fixed.
	IdentityDir string
	// Disabled runs jobs with all of the agent's rights.
	Disabled bool
	// MaxProcesses caps a step's processes and threads; 0 for no cap.
	MaxProcesses int
	// Grace is how long a process has between TERM and KILL.
	Grace time.Duration
	// Silence is how long a process may print nothing before that is reported; 0 for no limit.
	Silence time.Duration
}

// Sandbox runs processes. It is safe for concurrent use.
type Sandbox struct {
	Options
	bwrap       string
	unavailable string
	// cgroups is the parent of the cgroups of steps with a memory cap. If it is empty, their memory is polled.
	cgroups string
	// identity has the files that name the fixed user and host. It is nil if they cannot be fixed.
	identity []Bind
	// account has the files that name the agent's user, if the host's do not.
	account []Bind
	// openNetwork says why processes share the host's network, if they must.
	openNetwork  string
	landlock     landlockVersion
	hostMounts   *hostMounts
	localDaemons localDaemons
	// countsTasksApart is true if RLIMIT_NPROC counts the tasks of one sandbox alone.
	countsTasksApart bool
	// handlers has a binfmt_misc handler for each architecture that can be emulated. It is empty if the node has its own.
	handlers map[string]string
}

// New tests bubblewrap, since namespaces may be turned off. Unavailable tells whether it works.
func New(ctx context.Context, options Options) *Sandbox { return newWith(ctx, options, findLandlock()) }

func newWith(ctx context.Context, options Options, landlock landlockVersion) *Sandbox {
	s := &Sandbox{Options: options, cgroups: claimCgroup(), landlock: landlock, hostMounts: &hostMounts{asked: map[string]*mountCheck{}}}
	s.unavailable = s.findBwrap(ctx)
	if s.cgroups != "" && s.try(ctx, Process{Memory: 1 << 30}) != nil { // A process can start in a cgroup from Linux 5.7 on.
		s.cgroups = ""
	}
	s.prepareIdentity(ctx)
	s.countsTasksApart = s.CanFixIdentity() && kernelCountsTasksByNamespace()
	return s
}

// findBwrap returns why there is no sandbox, or "".
func (s *Sandbox) findBwrap(ctx context.Context) string {
	var err error
	if s.Disabled {
		return "the agent was started with --no-sandbox"
	} else if s.bwrap, err = exec.LookPath("bwrap"); err != nil {
		return "bwrap is not installed; install the package bubblewrap"
	} else if err = s.Check(ctx); err == nil {
		return ""
	}
	if s.try(ctx, Process{Network: true}) == nil {
		s.openNetwork = fmt.Sprintf("this node allows no network namespace (%v); see the sysctl user.max_net_namespaces", err)
		return ""
	}
	return fmt.Sprintf("bwrap does not work here (%v); allow this user to create user namespaces", err)
}

// Check runs a process that does nothing.
func (s *Sandbox) Check(ctx context.Context) error { return s.try(ctx, Process{}) }

// OpenNetwork says why processes in the sandbox reach the network, whether or not they ask for it. It is empty if they do not.
func (s *Sandbox) OpenNetwork() string { return s.openNetwork }

func (s *Sandbox) try(ctx context.Context, p Process) error {
	var said bytes.Buffer
	p.Argv, p.Dir, p.Output = []string{"true"}, "/", &said
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	exit, err := s.Run(ctx, p)
	if err != nil || exit.Code != 0 {
		return errors.New(cmp.Or(strings.TrimSpace(said.String()), fmt.Sprint(err)))
	}
	return nil
}

// HasCgroups reports whether the kernel enforces memory caps.
func (s *Sandbox) HasCgroups() bool { return s.cgroups != "" }

// Unavailable says why processes run without a sandbox. It is empty when they have one.
func (s *Sandbox) Unavailable() string { return s.unavailable }

// Enabled reports whether processes get a view of their own, and so whether Process.Binds has any effect.
func (s *Sandbox) Enabled() bool { return s.unavailable == "" }
