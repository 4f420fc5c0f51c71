package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func newSandbox(t *testing.T, options Options) *Sandbox {
	t.Helper()
	s := New(t.Context(), options)
	if s.Enabled() == options.Disabled {
		t.Fatal(s.Unavailable())
	}
	return s
}

// transcript calls seen once the output has "ready".
type transcript struct {
	text bytes.Buffer
	seen func()
}

func (w *transcript) Write(p []byte) (int, error) {
	if w.text.Write(p); strings.Contains(w.text.String(), "ready") {
		w.seen()
	}
	return len(p), nil
}

// run runs a script, and cancels it once it prints "ready".
func run(t *testing.T, s *Sandbox, script string, binds ...Bind) (Exit, string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	output := &transcript{seen: cancel}
	exit, err := s.Run(ctx, Process{Argv: []string{"bash", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/", Output: output, Binds: binds})
	if err != nil {
		t.Fatalf("%v: %s", err, &output.text)
	}
	return exit, output.text.String()
}

func TestHowProcessesEnd(t *testing.T) {
	for _, disabled := range []bool{false, true} {
		for _, c := range []struct {
			script string
			grace  time.Duration
			exit   Exit
			says   string
		}{
			{"echo out; echo err >&2; exit 7", time.Minute, Exit{Code: 7}, "out\nerr\n"},
			{"kill -KILL $$", time.Minute, Exit{Code: 137, Killed: true}, ""},
			{"tail -f /dev/null & echo done", time.Minute, Exit{}, "done\n"},
			{"setsid -f sh -c 'while :; do setsid -f tail -f /dev/null; done'; echo done", time.Minute, Exit{}, "done\n"},
			{"trap 'echo cleaned; exit 3' TERM; tail -f /dev/null & echo ready; wait", time.Minute, Exit{Code: 3}, "ready\ncleaned\n"},
			{"trap '' TERM; echo ready; tail -f /dev/null", time.Millisecond, Exit{Code: 137, Killed: true}, "ready\n"},
		} {
			t.Run(fmt.Sprint(disabled, c.script), func(t *testing.T) {
				if exit, said := run(t, newSandbox(t, Options{Disabled: disabled, Grace: c.grace}), c.script); exit.Code != c.exit.Code || exit.Killed != c.exit.Killed || said != c.says {
					t.Errorf("got %+v and %q", exit, said)
				}
			})
		}
	}
}

func TestASilenceIsReportedWithItsProcesses(t *testing.T) {
	for _, disabled := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		want := regexp.MustCompile(`^bash \.\.\. .*\n  tail \.\.\. dev/null \(sleeping, .* of CPU\)$`)
		exit, err := newSandbox(t, Options{Disabled: disabled, Silence: time.Millisecond}).Run(ctx, Process{
			Argv: []string{"bash", "-c", "tail -f dev/null; true"}, Dir: "/", Output: io.Discard,
			Silent: func(_ time.Duration, processes []string) {
				if want.MatchString(strings.Join(processes, "\n")) {
					cancel()
				}
			}})
		if cancel(); err != nil || !want.MatchString(strings.Join(exit.Processes, "\n")) {
			t.Errorf("got %+v, %v", exit, err)
		}
	}
}

// Not in a temporary directory, which is covered before any secret is.
func TestWhatIsSharedShowsInsideASecret(t *testing.T) {
	s := newSandbox(t, Options{Secrets: []string{"/usr/include", "/usr/include/linux/netfilter"}})
	var said bytes.Buffer
	_, err := s.Run(t.Context(), Process{Argv: []string{"sh", "-c", "cd /usr/include; echo * linux/errno.* linux/netfilter/*"},
		Dir: "/", Output: &said, Shared: []string{"/usr/include/linux", "/usr/include"}})
	if want := "linux linux/errno.h linux/netfilter/*\n"; err != nil || said.String() != want {
		t.Errorf("got %q, %v", &said, err)
	}
}

const holdMemory = `$x = "x"; $x x= 40 << 20; $| = 1;`

func TestAMemoryCapCountsAllProcessesTogether(t *testing.T) {
	script := strings.Repeat("perl -e '"+holdMemory+"sleep' & ", 3) + "wait"
	for _, disabled := range []bool{false, true} {
		exit, err := newSandbox(t, Options{Disabled: disabled}).Run(t.Context(), Process{Argv: []string{"bash", "-c", script}, Dir: "/", Output: io.Discard, Memory: 100 << 20})
		if err != nil || !exit.OverMemory || !exit.Killed {
			t.Errorf("got %+v, %v", exit, err)
		}
	}
}

func TestWhatForksShareCountsOnce(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	output := &transcript{seen: func() {
		if processes := readProcessTable().below(os.Getpid()); exceeds(processes, 100<<20) || !exceeds(processes, 30<<20) {
			t.Errorf("these do not count as about 40 MiB: %+v", processes)
		}
		cancel()
	}}
	_, err := newSandbox(t, Options{}).Run(ctx, Process{Argv: []string{"perl", "-e", holdMemory + `fork and fork and fork and print "ready"; sleep`}, Dir: "/", Output: output})
	if err != nil {
		t.Error(err)
	}
}

func TestASandboxThatCannotStartIsNoVerdict(t *testing.T) {
	_, err := newSandbox(t, Options{}).Run(t.Context(), Process{Argv: []string{"true"}, Dir: "/", Output: new(bytes.Buffer), Binds: []Bind{{From: "/no/such", To: "/kiln"}}})
	if err == nil {
		t.Error("bwrap's own failure passed for the command's")
	}
}

func TestWhatAProcessSees(t *testing.T) {
	shared, private, work := t.TempDir(), t.TempDir(), t.TempDir()
	for _, dir := range []string{shared, shared + "/secret", shared + "/secret/sdk", private} {
		if err := errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(dir+"/file", nil, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", private)
	s := newSandbox(t, Options{Mounts: []string{shared}, Secrets: []string{shared + "/secret"}})
	binds := []Bind{{work, "/usr/share/new/prefix", true}, {work, shared + "/prefix", false}}
	for test, want := range map[string]bool{
		"test -e " + shared + "/file": true, "touch " + shared + "/file": false, "touch " + shared + "/new": false,
		"test -e " + shared + "/secret/file": false, "test -e " + private + "/file": false,
		"touch /usr/share/new/prefix/made && test -e " + shared + "/prefix/made": true,
		"touch " + shared + "/prefix/other":                                      false, "touch /usr/share/new/other": false, "test -d /usr/share/misc": true,
		"test -n \"$HOME\"": false, "test $$ -lt 5": true,
	} {
		if exit, said := run(t, s, test, binds...); (exit.Code == 0) != want {
			t.Errorf("%s: got %+v, %s", test, exit, said)
		}
	}
}
