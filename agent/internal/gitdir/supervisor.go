package gitdir

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Place is a directory of a job, as the agent sees it and as the job's processes do.
type Place struct{ OnHost, InJob string }

// Supervisor keeps the processes of one tree from acting on a wrong answer from git.
type Supervisor struct {
	Source *kilnv1.Source
	// Full says that Write has been given the source's history.
	Full       bool
	Trees      *tree.Reader
	Tree, Temp Place
}

// NeedsHistoryError says that a step was stopped at a question that only the history can answer. What the step has
// written may rest on a wrong answer, so it must be undone before the step runs again.
type NeedsHistoryError struct{ Question string }

func (e *NeedsHistoryError) Error() string { return e.Question + " needs the history" }

// UnanswerableError says that a step was stopped at a question that cannot be answered with the history either.
type UnanswerableError struct{ Question string }

func (e *UnanswerableError) Error() string { return e.Question + " " + subdirectoryRefusal }

const subdirectoryRefusal = "cannot be answered, since the project is a subdirectory of its repository, and only that is sent; " +
	"build from the repository's top"

// Run calls run to start a step's process, and stops the process at the first git command that would be answered wrongly.
// No output that follows such a question reaches the process's Output.
func (s Supervisor) Run(ctx context.Context, process sandbox.Process, run func(context.Context, sandbox.Process) (sandbox.Exit, error)) (sandbox.Exit, error) {
	checkouts := s.checkouts()
	inSubdirectory := slices.ContainsFunc(checkouts, func(c checkout) bool { return c.IsSubdirectory })
	if len(checkouts) == 0 || s.Full && !inSubdirectory {
		return run(ctx, process)
	}
	if inSubdirectory {
		if err := s.addWrapper(&process, wrapper{Checkouts: checkouts, Full: s.Full, HistoryCanFollow: true}); err != nil {
			return sandbox.Exit{}, err
		}
	}
	asked, err := createQuestions(s.Temp.OnHost)
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer asked.remove()
	ctx, stop := context.WithCancel(ctx)
	w := &watch{Supervisor: s, checkouts: checkouts, questions: asked, output: process.Output, stop: stop}
	process.Output, process.Env = w, environ.With(process.Env, traceVariable, s.Temp.InJob+"/"+QuestionsFile)
	var polling sync.WaitGroup
	polling.Go(func() { w.poll(ctx) })
	exit, err := run(ctx, process)
	stop()
	polling.Wait()
	if wrong := w.check(); wrong != nil {
		return exit, wrong
	}
	return exit, err
}

// Restrict makes git in a shell refuse the commands that it would answer wrongly. Unlike a step, a shell cannot be run again.
func (s Supervisor) Restrict(process *sandbox.Process) error {
	checkouts := s.checkouts()
	if !slices.ContainsFunc(checkouts, func(c checkout) bool { return !s.Full || c.IsSubdirectory }) {
		return nil
	}
	return s.addWrapper(process, wrapper{Checkouts: checkouts, Full: s.Full})
}

// Forget removes the variables that Run added from the environment that a step has left.
func (s Supervisor) Forget(env map[string]string) {
	if env[traceVariable] == s.Temp.InJob+"/"+QuestionsFile {
		delete(env, traceVariable)
	}
	if path, isSet := env["PATH"]; isSet {
		env["PATH"] = withoutDir(path, s.Temp.InJob+"/"+wrapperDir)
	}
}

func (s Supervisor) checkouts() (checkouts []checkout) {
	repositories := s.Source.GetRepositories()
	for _, repository := range repositories {
		if path := string(repository.GetPath()); isRealDir(s.Tree.OnHost, path) {
			_, err := disk.Lstat(filepath.Join(s.Tree.OnHost, path, ".gitmodules"))
			checkouts = append(checkouts, checkoutOf(repository, err == nil || len(repositories) > 1))
		}
	}
	return checkouts
}

const traceVariable = "GIT_TRACE"

// watch follows the questions of one process.
type watch struct {
	Supervisor
	checkouts []checkout
	output    io.Writer
	stop      func()

	mu        sync.Mutex
	questions *questions
	wrong     error
}

// Write passes output on unless it may depend on a wrong answer. git logs a command before it runs it, so the command
// is in the file before any of its answer is printed.
func (w *watch) Write(output []byte) (int, error) {
	if w.check() != nil {
		return len(output), nil //nolint:nilerr // Run reports it.
	}
	return w.output.Write(output)
}

// poll checks the questions periodically, for a process that prints nothing.
func (w *watch) poll(ctx context.Context) {
	const interval = 100 * time.Millisecond
	for ticks := time.Tick(interval); w.check() == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// check returns the error for the first question that was answered wrongly, if there has been one.
func (w *watch) check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wrong != nil {
		return w.wrong
	}
	altered := sync.OnceValue(func() bool { return isAltered(w.Tree.OnHost, blob.Digest(w.Source.GetTree()), w.Trees) })
	for _, question := range w.questions.next() {
		w.wrong = w.checkQuestion(question, altered)
		if w.wrong != nil {
			w.stop()
			break
		}
	}
	return w.wrong
}

// checkQuestion requires a right answer from every checkout, since git's trace does not say which one was asked.
func (w *watch) checkQuestion(question []string, altered func() bool) error {
	for _, c := range w.checkouts {
		if w.Full && !c.fullAnswers(question) {
			return &UnanswerableError{quote(question)}
		} else if !w.Full && (!c.stubAnswers(question) || asksWhetherDirty(question) && !c.Dirty && altered()) {
			return &NeedsHistoryError{quote(question)}
		}
	}
	return nil
}

func quote(question []string) string {
	return fmt.Sprintf("`git %.100s`", strings.ToValidUTF8(shellquote.Join(question...), "?"))
}
