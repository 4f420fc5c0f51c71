package e2e

import (
	"bytes"
	"os/exec"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// A user shares no workspace or cache with any other.
type user struct{ token string }

func newUser(ts *testscript.TestScript, name string) user {
	token, err := kiln(ts, "token", "create", "--role", "developer", "--name", name).Output()
	ts.Check(err)
	return user{string(bytes.TrimSpace(token))}
}

func (u user) command(ts *testscript.TestScript, args ...string) *exec.Cmd {
	cmd := kiln(ts, args...)
	cmd.Env = append(cmd.Env, "KILN_TOKEN="+u.token)
	return cmd
}

// run returns kiln's stdout. A build may fail, but it must have a verdict.
func (u user) run(ts *testscript.TestScript, args ...string) []byte {
	var stdout, stderr bytes.Buffer
	cmd := u.command(ts, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	ts.Check(cmd.Start())
	defer time.AfterFunc(10*patience, func() { _ = cmd.Process.Kill() }).Stop()
	if code := exitCode(ts, cmd.Wait()); code != 0 && code != 1 {
		ts.Fatalf("kiln %s ended with %d:\n%s", args, code, &stderr)
	}
	return stdout.Bytes()
}
