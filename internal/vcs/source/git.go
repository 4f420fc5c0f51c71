package source

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/git"
)

// isRepository reports whether dir is the top of a checkout. In a worktree or a submodule, .git is a file.
func isRepository(dir string) bool {
	info, err := os.Stat(dir + "/.git")
	return err == nil && (!info.IsDir() || disk.Exists(dir+"/.git/HEAD"))
}

// gitTop returns the top of the checkout that holds dir, or "".
func gitTop(dir string) string {
	for ; !isRepository(dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// Above returns the nearest directory, from dir up to the top of its checkout, that has one of the named files; or "".
func Above(dir string, names ...string) string {
	for top := gitTop(dir); top != ""; dir = filepath.Dir(dir) {
		if slices.ContainsFunc(names, func(name string) bool { return disk.Exists(dir + "/" + name) }) {
			return dir
		} else if dir == top {
			break
		}
	}
	return ""
}

// ask runs a git command that only reads.
func ask(ctx context.Context, dir string, args ...string) ([]byte, error) {
	out, err := git.In(dir).Run(ctx, args...)
	if refusal, refused := errors.AsType[*git.Error](err); refused {
		return nil, &UnfitError{refusal.Error()}
	}
	return out, err
}

// records splits what git prints with -z.
func records(out string) iter.Seq[string] {
	return strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 })
}

// addRepository lists the checkout in dir, which lies at prefix in the tree, and those inside it.
func (l *listing) addRepository(ctx context.Context, dir, prefix string) error {
	l.heads = append(l.heads, inBackground(func() (head, error) { return describeHead(ctx, dir, prefix) }))
	out, err := ask(ctx, dir, "ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	var previous string
	for line := range strings.SplitSeq(string(out), "\x00") {
		// "? PATH" if untracked, else "TAG MODE HASH STAGE\tPATH".
		path, untracked := strings.CutPrefix(line, "? ")
		if !untracked {
			_, path, _ = strings.Cut(line, "\t")
		}
		if path == "" || path == previous { // A file in conflict is listed once for each side.
			continue
		}
		previous = path
		isDir := strings.HasSuffix(path, "/") || !untracked && strings.HasPrefix(line[2:], "160000")
		path = strings.TrimSuffix(path, "/")
		l.files = append(l.files, listed{path: tree.Join(prefix, path), tracked: !untracked, isDir: isDir})
		if !isDir {
			continue
		}
		add := l.addSubmodule
		if untracked {
			add = l.addClone
		}
		if err := add(ctx, dir+"/"+path, tree.Join(prefix, path)); err != nil {
			return err
		}
	}
	return nil
}

// addClone lists a nested repository that is not a submodule. Files that the outer repository ignores are not sent, unless the
// inner one tracks them.
func (l *listing) addClone(ctx context.Context, dir, prefix string) error {
	outer, err := findOuterRules(ctx, gitTop(filepath.Dir(dir)), dir)
	if err != nil {
		return err
	}
	before := len(l.files)
	err = l.addSubmodule(ctx, dir, prefix)
	own := slices.DeleteFunc(l.files[before:], func(f listed) bool { return !f.tracked && outer.ignore(f.path[len(prefix)+1:], f.isDir) })
	l.files = l.files[:before+len(own)]
	return err
}

func (l *listing) addSubmodule(ctx context.Context, dir, prefix string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // What is there instead, if anything, is listed already.
	}
	if isRepository(dir) {
		return l.addRepository(ctx, dir, prefix)
	}
	// Not initialised, and usually empty; but someone may have unpacked its sources there.
	outer, err := findOuterRules(ctx, gitTop(dir), dir)
	if err != nil {
		return err
	}
	plain, err := listPlain(dir, outer, tree.DefaultLimit)
	for _, f := range plain.files {
		l.files = append(l.files, listed{path: tree.Join(prefix, f.path), isDir: f.isDir})
	}
	return err
}

// inBackground starts work, and returns a function that waits for its result.
func inBackground[T any](work func() (T, error)) func() (T, error) {
	result := sync.OnceValues(work)
	go result() //nolint:errcheck // The caller gets the error from its own call.
	return result
}
