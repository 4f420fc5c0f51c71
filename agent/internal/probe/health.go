package probe

import (
	"bytes"
	"cmp"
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

// CheckHealth runs a site's health command in a shell. It returns why the command failed, or "" if it passed.
func CheckHealth(ctx context.Context, command string, limit time.Duration) string {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var output tail
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "KILN_TOKEN=") })
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = &output, &output, time.Second, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // It passed, and left a daemon that holds its output.
		return ""
	case ctx.Err() != nil:
		return fmt.Sprintf("its health command did not end within %v", limit)
	default:
		return cmp.Or(output.lastLine(), fmt.Sprintf("its health command failed without a word (%v)", err))
	}
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4 << 10
	t.text = append(t.text[max(0, len(t.text)-kept):], p...)
	return len(p), nil
}

func (t *tail) lastLine() string {
	text := bytes.TrimSpace(t.text)
	return fmt.Sprintf("%.300s", strings.ToValidUTF8(string(text[bytes.LastIndexAny(text, "\r\n")+1:]), "?"))
}
