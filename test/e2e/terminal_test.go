package e2e

import (
	"bufio"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
)

// terminal [-ctrl-c PATTERN] ARGS... runs kiln on a terminal, and presses Ctrl-C once the screen has shown PATTERN.
// Its stdout is what the terminal got, with "^[" for ESC, and then "exit CODE".
func terminal(ts *testscript.TestScript, _ bool, args []string) {
	var interruptAt *regexp.Regexp
	if args[0] == "-ctrl-c" {
		interruptAt, args = regexp.MustCompile(args[1]), args[2:]
	}
	cmd := kiln(ts, args...)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 100, Rows: 24})
	ts.Check(err)
	defer screen.Close()
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(screen); lines.Scan(); {
		fmt.Fprintln(ts.Stdout(), strings.NewReplacer("\x1b", "^[", "\r", "").Replace(lines.Text()))
		if interruptAt != nil && interruptAt.MatchString(lines.Text()) {
			_, err := screen.Write([]byte{'C' - '@'})
			ts.Check(err)
			interruptAt = nil
		}
	}
	fmt.Fprintln(ts.Stdout(), "exit", exitCode(ts, cmd.Wait()))
}
