package source

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

const (
	gitIgnore  = ".gitignore"
	kilnIgnore = ".kilnignore"

	excluded = gitignore.Exclude
	// included is the verdict of a !pattern.
	included = gitignore.Include
)

// ignoreRules applies ignore files, each to its own directory and below.
type ignoreRules struct {
	top   string
	names []string
	// only, if set, has the directories below the top that may hold such a file.
	only     map[string]bool
	patterns map[string][]gitignore.Pattern
}

// patternsFor returns the patterns in force in dir, the strongest last.
func (r *ignoreRules) patternsFor(dir string) ([]gitignore.Pattern, error) {
	if patterns, known := r.patterns[dir]; known {
		return patterns, nil
	}
	var patterns []gitignore.Pattern
	var domain []string
	if dir != "" {
		inherited, err := r.patternsFor(tree.Parent(dir))
		if err != nil {
			return nil, err
		}
		patterns, domain = inherited[:len(inherited):len(inherited)], strings.Split(dir, "/")
	}
	for _, name := range r.names {
		if dir != "" && r.only != nil && !r.only[dir] {
			break
		}
		lines, err := readIgnoreFile(r.top + "/" + tree.Join(dir, name))
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			patterns = append(patterns, gitignore.ParsePattern(line, domain))
		}
	}
	if r.patterns == nil {
		r.patterns = map[string][]gitignore.Pattern{}
	}
	r.patterns[dir] = patterns
	return patterns, nil
}

func (r *ignoreRules) judge(path string, isDir bool) (gitignore.MatchResult, error) {
	patterns, err := r.patternsFor(tree.Parent(path))
	if len(patterns) == 0 {
		return gitignore.NoMatch, err
	}
	parts := strings.Split(path, "/")
	for i := len(patterns) - 1; i >= 0; i-- {
		if verdict := patterns[i].Match(parts, isDir); verdict != gitignore.NoMatch {
			return verdict, nil
		}
	}
	return gitignore.NoMatch, nil
}

func readIgnoreFile(path string) ([]string, error) {
	file, err := os.Open(path)
	if disk.IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	var content io.Reader = file
	if filepath.Base(path) == kilnIgnore { // Like a recipe, it may be UTF-16. git reads no such .gitignore.
		content = transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	}
	text, err := io.ReadAll(content)
	return patternLines(strings.TrimPrefix(string(text), "\ufeff")), err
}

func patternLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}
