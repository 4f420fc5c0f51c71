// Package git runs the git program.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/errtype"
)

// Repository is where commands run.
type Repository struct {
	dir string
	env []string
}

// In returns the repository that holds a directory.
func In(dir string) Repository { return Repository{dir: dir} }

// At returns the repository whose git directory is an absolute path.
func At(gitDir string) Repository { return In(gitDir).With("GIT_DIR=" + gitDir) }

// With adds variables to the commands' environment.
func (r Repository) With(env ...string) Repository {
	return Repository{r.dir, slices.Concat(r.env, env)}
}

// Error says that git has refused a command, or is not installed.
type Error struct{ message string }

func (e *Error) Error() string { return e.message }

// Pipe runs a git command with the given input and output. The command takes no optional locks.
func (r Repository) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = r.dir, stdin, stdout, &stderr, time.Second
	// A git hook that runs kiln has these set for its own repository, which a submodule is not.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}, name)
	}), r.env...)
	err := cmd.Run()
	if errtype.Is[*exec.ExitError](err) && ctx.Err() == nil {
		return &Error{fmt.Sprintf("git %s failed in %s: %s", verb(args), r.dir, bytes.TrimSpace(stderr.Bytes()))}
	} else if errors.Is(err, exec.ErrNotFound) {
		return &Error{r.dir + " is a git repository, but git is not on the PATH; install it"}
	}
	return err
}

func verb(args []string) string {
	return args[max(0, slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") }))]
}

// Run returns what a command prints.
func (r Repository) Run(ctx context.Context, args ...string) ([]byte, error) {
	var out bytes.Buffer
	err := r.Pipe(ctx, nil, &out, args...)
	return out.Bytes(), err
}

// Line is Run for a command that prints one line.
func (r Repository) Line(ctx context.Context, args ...string) (string, error) {
	out, err := r.Run(ctx, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// Lines is Run for a command that prints a list.
func (r Repository) Lines(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.Run(ctx, args...)
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' }), err
}

// Path returns the absolute path of a file of the git directory.
func (r Repository) Path(ctx context.Context, name string) (string, error) {
	path, err := r.Line(ctx, "rev-parse", "--git-path", name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.dir, path)
	}
	return path, err
}
