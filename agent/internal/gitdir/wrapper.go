package gitdir

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/rootfs"
)

// wrapper is a `git` script that comes first on a process's PATH and starts the agent's program again.
// That refuses any git command that would give a wrong answer, and passes the others to the real git.
type wrapper struct {
	// Tree is the source directory, as the process sees it.
	Tree      string
	Checkouts []checkout
	Full      bool
	// HistoryCanFollow allows commands that need the history, because a Supervisor will stop the process and fetch it.
	HistoryCanFollow bool
}

const (
	// wrapperDir is in the process's temporary directory. It holds the git script, and its settings in wrapperFile.
	wrapperDir, wrapperFile = ".kiln-git", "gate"
	wrapperArgument         = "--kiln-git-gate"
	// exitRefused is the exit code that git uses for its own fatal errors.
	exitRefused = 128
)

// This happens in init and not in main, since any program may embed an agent.
func init() {
	if len(os.Args) > 2 && os.Args[1] == wrapperArgument {
		fmt.Fprintln(os.Stderr, "kiln:", runWrapper(os.Args[2], os.Args[3:]))
		os.Exit(exitRefused)
	}
}

func (s Supervisor) addWrapper(process *sandbox.Process, g wrapper) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	g.Tree = s.Tree.InJob
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(g); err != nil {
		return err
	}
	onHost, inJob := s.Temp.OnHost+"/"+wrapperDir, s.Temp.InJob+"/"+wrapperDir
	if err := cmp.Or(disk.RemoveAll(onHost), os.Mkdir(onHost, 0o777)); err != nil {
		return err
	}
	path := inJob
	for _, variable := range process.Env {
		if value, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			path = inJob + ":" + value
		}
	}
	process.Env, process.Shared = environ.With(process.Env, "PATH", path), append(slices.Clip(process.Shared), program)
	script := fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", shellquote.Join(append(process.OwnProgram(program), wrapperArgument, inJob)...))
	return errors.Join(os.WriteFile(onHost+"/"+wrapperFile, encoded.Bytes(), 0o666), os.WriteFile(onHost+"/git", []byte(script), 0o777))
}

// runWrapper returns only if git has not been started.
func runWrapper(dir string, args []string) error {
	var g wrapper
	encoded, err := os.ReadFile(dir + "/" + wrapperFile)
	if err := cmp.Or(err, gob.NewDecoder(bytes.NewReader(encoded)).Decode(&g)); err != nil { //nolint:gosec // This process has only the rights of the job that can write the file.
		return fmt.Errorf("cannot read which git commands can be answered here: %w", err)
	}
	here, _ := syscall.Getwd() // Without it, git fails by itself.
	gitDir, question := parseCommandLine(here, os.Getenv("GIT_DIR"), args)
	i := slices.IndexFunc(g.Checkouts, func(c checkout) bool { return gitDir == filepath.Join(g.Tree, c.Path, ".git") })
	if i >= 0 && len(question) > 0 {
		if err := g.checkQuestion(g.Checkouts[i], question); err != nil {
			return err
		}
	}
	if i < 0 || g.Full { // The wrapper knows which repository is asked, and so can judge better than a Supervisor.
		_ = os.Unsetenv(traceVariable)
	}
	git := rootfs.FS{}.LookPath(withoutDir(os.Getenv("PATH"), dir), "git")
	if git == "" {
		return errors.New("git is not installed on this node, or in this image")
	}
	return syscall.Exec(git, append([]string{"git"}, args...), os.Environ())
}

func (g wrapper) checkQuestion(c checkout, question []string) error {
	switch {
	case !c.fullAnswers(question):
		return &UnanswerableError{quote(question)}
	case !g.Full && !g.HistoryCanFollow && !c.stubAnswers(question):
		return fmt.Errorf("%w, which was not sent; run 'kiln shell' in a checkout that has this commit", &NeedsHistoryError{quote(question)})
	}
	return nil
}

// parseCommandLine returns the .git that git would use from the directory dir, and the command with its arguments.
func parseCommandLine(dir, gitDir string, args []string) (_ string, question []string) {
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		name, value, hasValue := strings.Cut(args[0], "=")
		if !hasValue && len(args) > 1 && slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace"}, name) {
			args = args[1:]
			value = args[0]
		}
		switch name {
		case "-C":
			dir = resolve(dir, value)
		case "--git-dir":
			gitDir = value
		}
	}
	if gitDir != "" {
		return resolve(dir, gitDir), args
	}
	for !disk.Exists(dir+"/.git") && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, ".git"), args
}

func resolve(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	resolved, _ := filepath.EvalSymlinks(path) // Where it leads nowhere, git fails by itself.
	return resolved
}

func withoutDir(searchPath, dir string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(searchPath, ":"), func(entry string) bool { return entry == dir }), ":")
}
