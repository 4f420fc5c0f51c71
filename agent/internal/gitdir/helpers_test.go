package gitdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/source"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "file", "LC_ALL": "C", "HOME": "/nonexistent", "XDG_CONFIG_HOME": "",
		"GIT_AUTHOR_NAME": "t", "GIT_AUTHOR_EMAIL": "t@example.com", "GIT_COMMITTER_NAME": "t", "GIT_COMMITTER_EMAIL": "t@example.com",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a checkout at home, and its copy on an agent.
type site struct {
	t                        *testing.T
	home, cache, there, temp string
	checkout                 *source.Checkout
	state                    State
}

// newSite runs a script in an empty directory. The project is the directory subdir of that.
func newSite(t *testing.T, script, subdir string) *site {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	s := &site{t: t, home: top + "/home", cache: top + "/cache", there: top + "/there", temp: t.TempDir()}
	must(t, os.Mkdir(s.home, 0o777))
	s.run(s.home, script)
	s.home = filepath.Join(s.home, subdir)
	return s
}

// run has a script succeed. In it, `save NAME` commits everything.
func (s *site) run(dir, script string) {
	s.t.Helper()
	shell := exec.CommandContext(s.t.Context(), "sh", "-ec", "save() { git add -A; git commit -q --allow-empty -m $1; }\n"+script)
	shell.Dir = dir
	if out, err := shell.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, out)
	}
}

// answer returns what a command line prints to stdout, and its exit code.
func (s *site) answer(dir, line string) string {
	shell := exec.CommandContext(s.t.Context(), "sh", "-c", line)
	shell.Dir = dir
	out, _ := shell.Output()
	return fmt.Sprint(string(out), "exit ", shell.ProcessState.ExitCode())
}

// Open makes the site a blob.Source.
func (s *site) Open(d blob.Digest) (io.ReadCloser, int64, error) {
	content, size, err := s.checkout.Open(d)
	if err != nil && s.checkout.History != nil {
		return s.checkout.History.Open(d)
	}
	return content, size, err
}

var deliveryTime = time.Now().Add(-time.Hour)

// deliver copies the tree anew, as an agent does.
func (s *site) deliver(withHistory bool) {
	s.t.Helper()
	s.take(withHistory)
	must(s.t, errors.Join(os.RemoveAll(s.there), os.Mkdir(s.there, 0o777), tree.NewReader(s).WriteAll(s.there, s.checkout.Root)))
	for path := range s.checkout.Times() {
		_ = os.Chtimes(s.there+"/"+path, deliveryTime, deliveryTime) // A symlink may dangle.
	}
	s.state = State{}
	s.write()
}

func (s *site) take(withHistory bool) {
	s.t.Helper()
	var err error
	s.checkout, err = source.Take(s.t.Context(), s.home, s.cache, tree.DefaultLimit)
	must(s.t, err)
	if withHistory {
		must(s.t, s.checkout.AddHistory(s.t.Context(), tree.DefaultLimit))
	}
}

func (s *site) write() {
	s.t.Helper()
	var err error
	s.state, err = Write(s.there, s.checkout.Source(), tree.NewReader(s), s.state)
	must(s.t, err)
}

func (s *site) supervisor() Supervisor {
	return Supervisor{Source: s.checkout.Source(), Full: s.state.Full, Trees: tree.NewReader(s), Tree: Place{s.there, s.there}, Temp: Place{s.temp, s.temp}}
}

func (s *site) process(line string, output io.Writer) sandbox.Process {
	return sandbox.Process{Argv: []string{"sh", "-c", line}, Env: os.Environ(), Dir: s.there, Output: output}
}

// runPlainly stands in for a sandbox. It drops stderr.
func runPlainly(ctx context.Context, p sandbox.Process) (sandbox.Exit, error) {
	command := exec.CommandContext(ctx, p.Argv[0], p.Argv[1:]...)
	command.Dir, command.Env, command.Stdout = p.Dir, p.Env, p.Output
	_ = command.Run()
	return sandbox.Exit{Code: command.ProcessState.ExitCode()}, nil
}
