package revision

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/git"
)

// Resolve returns the full hash of the commit that a revision names.
func Resolve(ctx context.Context, repository git.Repository, revision string) (string, error) {
	unknown := fmt.Errorf("the repository has no commit %.200q; check the name, or run 'git fetch'", revision)
	if strings.HasPrefix(revision, "-") || strings.HasPrefix(revision, "^") {
		return "", unknown
	}
	commit, err := repository.Line(ctx, "rev-parse", "--verify", "--quiet", revision+"^{commit}")
	if errtype.Is[*git.Error](err) {
		return "", unknown
	}
	return commit, err
}

// ErrNotAhead says that a bad commit has nothing that the good one lacks.
var ErrNotAhead = errors.New("the good commit must be the older one")

// Between returns the commits that bad has and good lacks. Both are full hashes.
func Between(ctx context.Context, gitDir, good, bad string) (bisect.Graph, error) {
	const maxCommits = 100_000
	lines, err := git.At(gitDir).Lines(ctx, "rev-list", "--parents", "--topo-order", "--reverse", fmt.Sprint("--max-count=", maxCommits+1), bad, "^"+good)
	switch {
	case err != nil:
		return nil, err
	case len(lines) == 0:
		return nil, fmt.Errorf("%.12s is already part of %.12s; %w", bad, good, ErrNotAhead)
	case len(lines) > maxCommits:
		return nil, errors.New("the range is past the limit of 100,000 commits; name a later good one")
	}
	graph := make(bisect.Graph, len(lines))
	for i, line := range lines {
		hashes := strings.Fields(line)
		graph[i] = bisect.Commit{Hash: hashes[0], Parents: hashes[1:]}
	}
	return graph, nil
}

// Summary has the details by which people recognise a commit.
type Summary struct{ Hash, Author, Date, Subject string }

// Summarise describes a commit.
func Summarise(ctx context.Context, gitDir, commit string) (Summary, error) {
	line, err := git.At(gitDir).Line(ctx, "log", "-1", "--no-show-signature", "--date=short", "--format=%aN%x00%ad%x00%s", commit)
	fields := append(strings.Split(strings.ToValidUTF8(line, "?"), "\x00"), "", "")
	return Summary{commit, fields[0], fields[1], fields[2]}, err
}
