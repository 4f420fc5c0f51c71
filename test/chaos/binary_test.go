package chaos

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

// kiln prepares a process that ends with the lab, or with a test that times out.
func (l *lab) kiln(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, l.path("kiln"), args...)
	cmd.Dir, cmd.SysProcAttr = l.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + l.path("home"), "KILN_HOME=" + l.path("home"),
		"GORACE=atexit_sleep_ms=0 log_path=" + l.path("race")}
	return cmd
}

// transcript is what a client printed, and how it ended.
type transcript struct {
	command string
	stdout  []byte
	stderr  string
	code    int
}

func (t transcript) err() error {
	if t.code == 0 {
		return nil
	}
	return fmt.Errorf("kiln %s exited with %d: %.500s%s", t.command, t.code, t.stdout, t.stderr)
}

// typeCommand runs a client until it has reached the coordinator. One that was waiting for it, and gave up, has failed.
func (l *lab) typeCommand(via *link, args ...string) (t transcript) {
	l.await(func() bool {
		var stdout, stderr bytes.Buffer
		cmd := l.kiln(args...)
		cmd.Env = append(cmd.Env, "KILN_TOKEN="+l.admin.Text(), "KILN_SERVER="+via.address())
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Run(); cmd.ProcessState == nil {
			l.abort(err)
		}
		t = transcript{strings.Join(args, " "), stdout.Bytes(), stderr.String(), cmd.ProcessState.ExitCode()}
		return len(t.stdout) > 0 || !strings.HasPrefix(t.stderr, "kiln: cannot reach the coordinator") && !strings.HasPrefix(t.stderr, "kiln: the coordinator's disk is full")
	})
	return t
}
