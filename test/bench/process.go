//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// shell is where commands run, and with which variables beside the inherited ones.
type shell struct {
	dir string
	env []string
}

func (s shell) command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// The user's own farm and cache, and the flags of `make bench`, must not reach what is measured.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"KILN_", "CCACHE_", "MAKE", "MFLAGS=", "GIT_"}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	cmd.Dir, cmd.Env = s.dir, slices.Concat(inherited, s.env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// timed runs a command, and returns its stdout and how long it took, even if it has failed.
func (s shell) timed(ctx context.Context, argv ...string) ([]byte, time.Duration, error) {
	var stdout, stderr bytes.Buffer
	cmd := s.command(ctx, argv...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return stdout.Bytes(), time.Since(start), fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, lastOutput(stdout.Bytes()), lastOutput(stderr.Bytes()))
	}
	return stdout.Bytes(), time.Since(start), nil
}

func (s shell) run(ctx context.Context, argv ...string) ([]byte, error) {
	stdout, _, err := s.timed(ctx, argv...)
	return stdout, err
}

func exitedWith(err error, code int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == code
}

func lastOutput(output []byte) []byte { return output[max(0, len(output)-2000):] }

// daemon is a process that runs beside the measurements.
type daemon struct {
	pid    int
	log    string
	cancel context.CancelFunc
	exited chan struct{}
}

// start runs a daemon whose output goes to the file log.
func (s shell) start(ctx context.Context, log string, argv ...string) (*daemon, error) {
	output, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	ctx, cancel := context.WithCancel(ctx)
	cmd := s.command(ctx, argv...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	d := &daemon{pid: cmd.Process.Pid, log: log, cancel: cancel, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Its log says more than its status.
		close(d.exited)
	}()
	return d, nil
}

// await waits until the daemon has logged some words.
func (d *daemon) await(words string) error {
	for deadline := time.After(2 * time.Minute); ; {
		said, err := os.ReadFile(d.log)
		if err != nil || bytes.Contains(said, []byte(words)) {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-d.exited:
			said, _ = os.ReadFile(d.log)
		case <-deadline:
		}
		return fmt.Errorf("a daemon never said %q, but:\n%s", words, lastOutput(said))
	}
}

// stop does nothing to a nil daemon.
func (d *daemon) stop() {
	if d != nil {
		d.cancel()
		<-d.exited
	}
}

// memory reads a field of the daemon's status: VmRSS is what it holds now, and VmHWM the most that it has held.
func (d *daemon) memory(field string) (byteCount, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes byteCount
	_, scanErr := fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10, errors.Join(err, scanErr)
}
