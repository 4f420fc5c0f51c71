package gitdir

import (
	"slices"
	"strings"
)

// A project that is a subdirectory of its repository is sent without the rest. Its .git lies in that subdirectory,
// so git is wrong about paths in commits, and about changes elsewhere, even with the history.

var (
	aboutRefs = anyOf("describe", "tag", "branch", "for-each-ref", "show-ref", "merge-base", "name-rev", "symbolic-ref", "remote")
	// revision matches an argument that, by its spelling, cannot be a path.
	revision     = anyOf(`(HEAD|@|[0-9a-f]{7,}|v?\d[\w.-]*)([~^]\d*)*`, `[^./:][^:]*\.\.[^/:][^:]*`, `[^./:][^:]*\.\.`)
	commitOption = anyOf(`-\d+`, `-n=?\d+`, "--(max-count|skip|since|until|after|before|author|grep|max-parents|min-parents)=.*",
		"--(count|reverse|first-parent|merges|no-merges|parents|tags|all|decorate|topo-order|date-order)")
	indexOption = anyOf("-z", "-c", "--cached", "-s", "--stage", "--error-unmatch", "--")
	diffOption  = anyOf("--quiet", "--exit-code", "--no-ext-diff", "HEAD", "--")
)

// fullAnswers reports whether a .git with the history answers a git command, with its arguments, as the checkout itself does.
func (c checkout) fullAnswers(question []string) bool {
	if !c.IsSubdirectory || c.stubAnswers(question) {
		return true
	}
	switch command, args := question[0], joinValues(question[1:]); command {
	case "rev-parse":
		return !strings.Contains(strings.Join(args, " "), ":")
	case "log", "rev-list":
		return c.allOptionsOrHead(args, logOption, commitOption, revision)
	case "show":
		return slices.ContainsFunc(args, noPatch.MatchString) && c.allOptionsOrHead(args, logOption, noPatch, revision)
	case "ls-files":
		return all(args, func(arg string) bool { return indexOption.MatchString(arg) || isPathInProject(arg) })
	case "diff", "diff-index":
		return slices.Contains(args, "--quiet") && all(args, diffOption.MatchString) && (slices.Contains(args, "HEAD") || !c.Dirty)
	case "update-index":
		return all(args, refreshOption.MatchString)
	case "archive": // A clean checkout has the subdirectory's tree in place of HEAD's.
		return slices.Contains(args, "HEAD") && !c.Dirty
	default:
		return aboutRefs.MatchString(command)
	}
}

func isPathInProject(arg string) bool {
	return !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, ":") && !strings.Contains(arg, "..")
}
