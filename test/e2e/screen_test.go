package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"sync"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// userScreen is a terminal at which a script types.
type userScreen struct {
	*daemon
	pty *os.File
	// modes are those from before kiln ran.
	modes unix.Termios

	mu     sync.Mutex
	unread bytes.Buffer
}

func (s *userScreen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unread.Write(p)
}

// screen talks to a kiln that runs on a terminal of 100 by 24:
//
//	screen open ARGS...
//	screen type TEXT           with Go's escapes
//	screen shows PATTERN       waits for it, after the last match
//	screen resize COLUMNS ROWS
//	screen exits CODE          and has left the terminal's modes as they were
//	screen kill
func screen(ts *testscript.TestScript, _ bool, args []string) {
	s := labOf(ts).screen
	switch args[0] {
	case "open":
		labOf(ts).screen = openScreen(ts, args[1:])
	case "type":
		keys, err := strconv.Unquote(`"` + args[1] + `"`)
		ts.Check(err)
		_, err = s.pty.WriteString(keys)
		ts.Check(err)
	case "shows":
		s.await(ts, regexp.MustCompile(args[1]))
	case "resize":
		var size pty.Winsize
		_, err := fmt.Sscan(args[1]+" "+args[2], &size.Cols, &size.Rows)
		ts.Check(err)
		ts.Check(pty.Setsize(s.pty, &size))
	case "exits":
		s.checkExit(ts, args[1])
	case "kill":
		s.end(unix.SIGKILL)
	default:
		ts.Fatalf("screen cannot %s", args[0])
	}
}

func openScreen(ts *testscript.TestScript, args []string) *userScreen {
	master, tty, err := pty.Open()
	ts.Check(err)
	defer tty.Close()
	ts.Defer(func() { _ = master.Close() })
	ts.Check(pty.Setsize(master, &pty.Winsize{Cols: 100, Rows: 24}))
	cmd := kiln(ts, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(cmd.Env, "TERM=xterm"), tty, tty, tty
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true, Setctty: true}
	s := &userScreen{daemon: &daemon{cmd: cmd, exited: make(chan struct{})}, pty: master}
	s.modes = s.currentModes(ts)
	ts.Check(cmd.Start())
	ts.Defer(func() { s.end(unix.SIGKILL) })
	go func() {
		_, _ = io.Copy(s, master) // It ends with an error.
		_ = cmd.Wait()
		close(s.exited)
	}()
	return s
}

func (s *userScreen) currentModes(ts *testscript.TestScript) unix.Termios {
	modes, err := unix.IoctlGetTermios(int(s.pty.Fd()), unix.TCGETS)
	ts.Check(err)
	return *modes
}

func (s *userScreen) await(ts *testscript.TestScript, pattern *regexp.Regexp) {
	var seen string
	defer func() { ts.Logf("%q", seen) }()
	until(ts, pattern.String(), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		seen = s.unread.String()
		match := pattern.FindStringIndex(seen)
		if match != nil {
			s.unread.Next(match[1])
		}
		return match != nil
	})
}

func (s *userScreen) checkExit(ts *testscript.TestScript, want string) {
	defer s.await(ts, regexp.MustCompile("")) // For the log.
	until(ts, "kiln to exit", func() bool {
		select {
		case <-s.exited:
			return true
		default:
			return false
		}
	})
	if code := s.cmd.ProcessState.ExitCode(); strconv.Itoa(code) != want {
		ts.Fatalf("exit code %d, want %s", code, want)
	}
	if s.currentModes(ts) != s.modes {
		ts.Fatalf("the terminal's modes were not put back")
	}
}
