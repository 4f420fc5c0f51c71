package source

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/git"
)

// outerRules are the ignore rules that an enclosing checkout applies to a directory with no tracked files. The zero value
// ignores nothing.
type outerRules struct {
	// relativePath is the path from the top of the checkout to the directory, split at slashes.
	relativePath []string
	patterns     []gitignore.Pattern
	// gitLooksIn is true if git would list the directory's files, since the checkout does not ignore it as a whole.
	gitLooksIn bool
}

// findOuterRules collects the rules of the checkout at top for dir. It leaves out patterns that ignore dir as a whole, since
// the user has asked to build it.
func findOuterRules(ctx context.Context, top, dir string) (outerRules, error) {
	relativePath, err := filepath.Rel(top, dir)
	if err != nil {
		return outerRules{}, err
	}
	excludes, err := excludesOf(ctx, top)
	if err != nil {
		return outerRules{}, err
	}
	above, err := (&ignoreRules{top: top, names: []string{gitIgnore}}).patternsFor(tree.Parent(relativePath))
	r := outerRules{relativePath: strings.Split(relativePath, "/")}
	for _, line := range patternLines(string(excludes)) {
		r.patterns = append(r.patterns, gitignore.ParsePattern(line, nil))
	}
	r.patterns = append(r.patterns, above...)
	r.gitLooksIn = !gitignore.NewMatcher(r.patterns).Match(r.relativePath, true)
	r.patterns = slices.DeleteFunc(r.patterns, func(p gitignore.Pattern) bool { return p.Match(r.relativePath, true) != gitignore.NoMatch })
	return r, err
}

func (r outerRules) ignore(path string, isDir bool) bool {
	return len(r.patterns) > 0 && gitignore.NewMatcher(r.patterns).Match(slices.Concat(r.relativePath, strings.Split(path, "/")), isDir)
}

// excludesOf returns the user's global ignore rules, followed by those of the repository that holds dir, which take precedence.
func excludesOf(ctx context.Context, dir string) ([]byte, error) {
	repository := git.In(dir)
	path, _ := repository.Line(ctx, "config", "--path", "core.excludesFile") // It fails if the key is not set.
	if path == "" {
		path = filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git/ignore")
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(gitTop(dir), path)
	}
	users, _ := os.ReadFile(path) // Most users have none.
	path, err := repository.Path(ctx, "info/exclude")
	own, _ := os.ReadFile(path)
	return slices.Concat(users, []byte("\n"), own), err
}
