package revision

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/vcs/git"
)

// Submodule is a submodule as a commit records it.
type Submodule struct {
	// Name and URL are empty if .gitmodules does not have it. They are text from the repository, and so not to be trusted.
	Name, URL string
	// Path is from the top of the tree.
	Path, Commit string
	ParentGitDir string
}

// Submodules lists a commit's direct submodules, sorted by path.
func Submodules(ctx context.Context, gitDir, commit string) ([]Submodule, error) {
	listing, err := git.At(gitDir).Run(ctx, "ls-tree", "-r", "-d", "-z", "--full-tree", commit)
	commits := gitlinks(listing, 2)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	config, _ := git.At(gitDir).Run(ctx, "config", "-z", "--no-includes", "--blob", commit+":.gitmodules", "--list") // A commit may lack the file.
	names, urls := map[string]string{}, map[string]string{}
	for entry := range strings.SplitSeq(string(config), "\x00") {
		key, value, _ := strings.Cut(strings.TrimPrefix(entry, "submodule."), "\n")
		if name, isPath := strings.CutSuffix(key, ".path"); isPath {
			names[value] = name
		} else if name, isURL := strings.CutSuffix(key, ".url"); isURL {
			urls[name] = value
		}
	}
	var submodules []Submodule
	for _, path := range slices.Sorted(maps.Keys(commits)) {
		submodules = append(submodules, Submodule{Name: names[path], URL: urls[names[path]], Path: path, Commit: commits[path], ParentGitDir: gitDir})
	}
	return submodules, nil
}

// gitlinks returns the commits of the submodules in a listing, by their paths. field is where the listing has an object's name.
func gitlinks(listing []byte, field int) map[string]string {
	commits := map[string]string{}
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		if facts, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(facts, "160000 ") {
			commits[path] = strings.Fields(facts)[field]
		}
	}
	return commits
}

// Bump is a commit's update of a submodule from the commit From.
type Bump struct {
	Submodule
	From string
}

// Bumps lists the submodules that a commit moves, compared with its first parent.
func Bumps(ctx context.Context, gitDir, commit string) (bumps []Bump, err error) {
	after, err := Submodules(ctx, gitDir, commit)
	before, _ := Submodules(ctx, gitDir, commit+"^") // The first commit has no parent.
	for _, s := range after {
		if i := slices.IndexFunc(before, func(old Submodule) bool { return old.Path == s.Path && old.Commit != s.Commit }); i >= 0 {
			bumps = append(bumps, Bump{s, before[i].Commit})
		}
	}
	return bumps, err
}
