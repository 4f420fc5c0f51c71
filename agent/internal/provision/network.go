package provision

import (
	"regexp"

	"github.com/kiln/kiln/internal/recipe"
)

// noPackageLists is the exit code of packages.sh if it cannot fetch the lists from the image's mirrors.
const noPackageLists = 75

// networkFailure matches what package managers, curl, wget, git and pip say if a server or the way to it is down.
var networkFailure = regexp.MustCompile(`(?i)temporary failure (in name resolution|resolving)|(could not|couldn't|unable to) (resolve|connect to) |` +
	`network is unreachable|no route to host|connection (timed out|refused|reset by peer)|(failed|unable) to connect to |` +
	`(failed to fetch \S+ +|returned error: |status code: |http error |error )(5\d\d|429)\b|invalid response from proxy|connect tunnel failed`)

// FailedOnNetwork reports whether a failed step could not reach a server. That says nothing about the tree, and another node may fare better.
func (s *Step) FailedOnNetwork(exitCode int32) bool {
	return s.Name == recipe.StepPackages && exitCode == noPackageLists || networkFailure.Match(s.output)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}
