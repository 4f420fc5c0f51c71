package advice

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
)

var (
	noNetwork = regexp.MustCompile(`(?i)Network is unreachable|Could(?:n't| not) resolve (?:host|proxy)|Temporary failure (?:in name resolution|resolving)|` +
		`Name or service not known|unable to resolve host|getaddrinfo (?:failed|EAI_AGAIN|ENOTFOUND)|dial tcp: lookup`)
	noConnection = regexp.MustCompile(`(?i)Connection refused|Failed to connect to|Could(?:n't| not) connect to`)
	absolutePath = regexp.MustCompile(`(?:^|[\s'"=:,]|-[IL])(/[\w.+@-]+/[\w./+@-]*\w)`)
)

// outsideKinds are those of the failures that something outside the tree may cause.
var outsideKinds = []string{finding.Unknown, finding.GeneratorFailed, finding.FileMissing, finding.PermissionDenied, finding.CommandMissing,
	finding.DependencyMissing, finding.SubmoduleMissing, finding.HeaderMissing, finding.LibraryMissing, finding.MakeRuleMissing, finding.CompilerUnusable,
	finding.SharedLibraryMissing, finding.TestFailure}

// blameSandbox recognises a failure that the sandbox has caused, and that the same command would not have on the node itself.
func (q *inquiry) blameSandbox() remedy {
	if !q.InSandbox || !slices.Contains(outsideKinds, q.GetKind()) {
		return remedy{}
	}
	said := strings.Join(append([]string{q.GetSummary()}, q.GetEvidence()...), "\n")
	return firstOf(func() remedy { return q.blameNetwork(said) }, func() remedy { return q.blameReadOnly(said) }, func() remedy { return q.blameHidden(said) })
}

func (q *inquiry) blameNetwork(said string) remedy {
	const lastLines = 30
	if q.GetKind() == finding.Unknown || q.GetKind() == finding.GeneratorFailed || q.GetKind() == finding.DependencyMissing {
		lines := strings.Split(q.LogTail, "\n")
		said += strings.Join(lines[max(0, len(lines)-lastLines):], "\n")
	}
	switch {
	case q.HasNetwork:
	case noNetwork.MatchString(said):
		return advise("A step has no network in kiln's sandbox. To allow it, add network: true to the recipe. For a build that repeats, put what it downloads into the tree or an image.")
	case noConnection.MatchString(said) && q.GetKind() != finding.TestFailure:
		return advise("A step has no network in kiln's sandbox, and its localhost is its own. If it should reach a server that it has not started, add network: true to the recipe.")
	}
	return remedy{}
}

func (q *inquiry) blameReadOnly(said string) remedy {
	for line := range strings.Lines(said) {
		if m := absolutePath.FindStringSubmatch(line); m != nil && strings.Contains(line, "Read-only file system") {
			return advise("%s is read-only in kiln's sandbox. A step can write to its tree, $HOME and /tmp, and install to $DESTDIR or the recipe's prefix. "+
				"Have it write there; in an image, provision can write anywhere.", m[1])
		}
	}
	return remedy{}
}

// blameHidden does not look whether the node has the path, since that is what the sandbox keeps from a job.
func (q *inquiry) blameHidden(said string) remedy {
	var paths []string
	for _, m := range absolutePath.FindAllStringSubmatch(said, -1) {
		paths = append(paths, m[1])
	}
	switch q.GetKind() {
	case finding.HeaderMissing:
		paths = append(paths, q.command.includeDirs...)
	case finding.LibraryMissing:
		paths = append(paths, q.command.libDirs...)
	case finding.DependencyMissing:
		for _, setting := range q.Settings {
			if m := absolutePath.FindStringSubmatch(setting); m != nil && q.GetSubject() != "" && strings.Contains(strings.ToLower(setting), strings.ToLower(stem(q.GetSubject()))) {
				paths = append(paths, m[1])
			}
		}
	case finding.TestFailure, finding.Unknown, finding.GeneratorFailed: // They may print any path.
		return remedy{}
	}
	i := slices.IndexFunc(paths, func(file string) bool { return q.IsHidden(path.Clean(file)) })
	if i < 0 {
		return remedy{}
	}
	advice := "kiln's sandbox hides %s, so the job cannot see it even if the node has it. The node's admin can show it with the agent's --mount, or offer it with --sdk."
	switch hidden := path.Clean(paths[i]); {
	case disk.Within(hidden, path.Dir(q.Source)):
		paths[i], _ = filepath.Rel(q.Source, hidden) // Both are absolute.
		advice = "%s is outside the tree, and kiln sends only the tree. Name that project under uses in the recipe, or build from a directory that has both."
	case path.Dir(hidden) == "/":
		advice = "The command looks in %s, as it does when a variable before that is empty. A job gets none of your shell's variables, so set it under env in the recipe."
	}
	other := q.byKind()
	if len(other.leads) > 0 && path.Dir(path.Clean(paths[i])) == "/" { // That is evidence, and this only a guess.
		return other
	}
	return advise("%s", strings.TrimSpace(fmt.Sprintf(advice, paths[i])+" "+other.text)).about(other.leads...)
}
