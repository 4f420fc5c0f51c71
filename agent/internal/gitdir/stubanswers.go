package gitdir

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// checkout holds the facts that decide which git commands can be answered for one repository. It can be encoded with gob.
type checkout struct {
	Path, Commit, Branch                          string
	Tags                                          []tag
	Dirty, IsMerge, HasSubmodules, IsSubdirectory bool
}

type tag struct {
	Name      string
	Annotated bool
	Distance  int32
}

func checkoutOf(r *kilnv1.Repository, hasSubmodules bool) checkout {
	header, _, _ := bytes.Cut(r.GetCommitObject(), []byte("\n\n"))
	c := checkout{Path: string(r.GetPath()), Commit: r.GetCommit(), Branch: string(r.GetBranch()), Dirty: r.GetDirty(),
		IsMerge: bytes.Count(header, []byte("\nparent ")) > 1, HasSubmodules: hasSubmodules, IsSubdirectory: len(r.GetSubdirectory()) > 0}
	for _, t := range r.GetTags() {
		c.Tags = append(c.Tags, tag{string(t.GetName()), t.GetAnnotated(), t.GetDistance()})
	}
	return c
}

// anyOf matches a whole argument.
func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?s:` + strings.Join(patterns, "|") + `)$`)
}

// digits is the length of an abbreviated hash. A shorter one may be ambiguous in the user's checkout, where git would lengthen it.
const digits = `([7-9]|[1-9]\d)`

var (
	// needsNoObjects are the commands whose answers the history does not change.
	needsNoObjects = anyOf("version", "help", "var", "init", "check-ref-format", "stripspace", "sh-i18n--envsubst", "hash-object")

	revParseOption = anyOf("--short(="+digits+")?", "--verify", "-q", "--quiet", "--sq", "--abbrev-ref(=.*)?", "--symbolic-full-name",
		"--(absolute-)?git-dir", "--git-common-dir", "--git-path=.*", "--path-format=.*", "--local-env-vars", "--show-object-format",
		"--show-(toplevel|prefix|cdup)", "--is-inside-(work-tree|git-dir)", "--is-bare-repository", `HEAD\^\{tree\}`)
	describeOption = anyOf("--tags", "--always", "--long", "--exact-match", "--(dirty|broken)(=.*)?", "--abbrev(=0|="+digits+")?", "--match=.*")
	logOption      = anyOf("--(format|pretty)=.*", "--oneline", "--date=.*", "--abbrev(-commit|="+digits+")?", "--encoding=.*",
		"--no-(show-signature|color|decorate|notes)", "--color=never")
	onlyOneCommit = anyOf("-1", "-n=?1", "--max-count=1")
	noPatch       = anyOf("-s", "-q", "--quiet", "--no-patch")
	// unknownPlaceholder matches the placeholders of a format that show parents, refs, signatures, notes or the reflog.
	unknownPlaceholder = regexp.MustCompile(`%[-+ ]?[pPdDGNSg(]`)

	symbolicRefArgument = anyOf("HEAD", "-q", "--quiet", "--short")
	branchOption        = anyOf("--show-current", "--no-color", "--color=never")
	refreshOption       = anyOf("-q", "--refresh")
	usesIndex           = anyOf("--index", "--cached", "--3way", "-3", "-N", "--intent-to-add", "--build-fake-ancestor.*")
	// submoduleArgument matches an argument that is not a path, and so applies to all submodules.
	submoduleArgument = anyOf("-.*", "list", "status", "init", "update", "update-clone", "sync")

	// takesValue are the options whose value may be the next argument.
	takesValue = anyOf("--match", "--git-path", "-n", "--max-count", "--date")
	// versionPattern matches the tag patterns for which the client skips other tags when it looks for the nearest.
	versionPattern = anyOf(`v?\[0-9\]\*`)
	versionTag     = regexp.MustCompile(`^v?\d`)
)

// stubAnswers reports whether a stub gives the same answer to a git command as the user's checkout.
// It returns false if it is unsure, which only costs sending the history.
func (c checkout) stubAnswers(question []string) bool {
	command, args := question[0], joinValues(question[1:])
	switch command {
	case "rev-parse":
		return c.allOptionsOrHead(args, revParseOption)
	case "describe":
		return c.allOptionsOrHead(args, describeOption) && c.stubDescribes(args)
	case "log", "rev-list":
		return slices.ContainsFunc(args, onlyOneCommit.MatchString) && c.stubShowsHead(args)
	case "show":
		return slices.ContainsFunc(args, noPatch.MatchString) && c.stubShowsHead(args)
	case "symbolic-ref":
		return all(args, symbolicRefArgument.MatchString)
	case "branch":
		return all(args, branchOption.MatchString)
	case "update-index":
		return all(args, refreshOption.MatchString) && !c.Dirty
	case "apply":
		return !slices.ContainsFunc(args, usesIndex.MatchString)
	case "config":
		return !c.HasSubmodules || !strings.Contains(strings.Join(args, " "), "submodule")
	case "submodule", "submodule--helper":
		return !c.HasSubmodules && all(args, submoduleArgument.MatchString)
	}
	return needsNoObjects.MatchString(command)
}

// joinValues writes "--option value" as "--option=value".
func joinValues(args []string) (joined []string) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if takesValue.MatchString(arg) && i+1 < len(args) {
			i++
			arg += "=" + args[i]
		}
		joined = append(joined, arg)
	}
	return joined
}

func all(args []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(args, func(arg string) bool { return !holds(arg) })
}

func (c checkout) allOptionsOrHead(args []string, options ...*regexp.Regexp) bool {
	names := []string{"HEAD", "@", "HEAD^0", "HEAD^{commit}", c.Commit, c.Branch, "refs/heads/" + c.Branch}
	return all(args, func(arg string) bool {
		return slices.Contains(names, arg) || slices.ContainsFunc(options, func(option *regexp.Regexp) bool { return option.MatchString(arg) })
	})
}

// stubShowsHead accepts only a log of HEAD alone, because the stub's parent commits are made up.
func (c checkout) stubShowsHead(args []string) bool {
	format := "medium"
	for _, arg := range args {
		if name, value, _ := strings.Cut(arg, "="); name == "--format" || name == "--pretty" {
			format = value
		} else if arg == "--oneline" {
			format = "oneline"
		}
	}
	isOwnFormat := strings.Contains(format, "%") && !unknownPlaceholder.MatchString(strings.ReplaceAll(format, "%%", ""))
	namesParents := slices.Contains([]string{"short", "medium", "full", "fuller"}, format)
	return c.allOptionsOrHead(args, logOption, onlyOneCommit, noPatch) && (isOwnFormat || format == "oneline" || namesParents && !c.IsMerge)
}

// stubDescribes reports whether git describe chooses the same tag in the stub as in the user's checkout.
// A pattern makes no difference if it matches all of the stub's tags, since those are the nearest.
func (c checkout) stubDescribes(args []string) bool {
	var patterns []string
	for _, arg := range args {
		if pattern, isMatch := strings.CutPrefix(arg, "--match="); isMatch {
			patterns = append(patterns, pattern)
		}
	}
	onlyVersions := len(patterns) > 0 && all(patterns, versionPattern.MatchString)
	distances := map[int32]bool{}
	for _, t := range c.Tags {
		if !t.Annotated && !slices.Contains(args, "--tags") || onlyVersions && !versionTag.MatchString(t.Name) {
			continue
		}
		// Two tags at the same distance may be on two branches in the user's checkout, but the stub has them on one commit.
		if distances[t.Distance] || len(patterns) > 0 && !slices.ContainsFunc(patterns, t.matches) {
			return false
		}
		distances[t.Distance] = true
	}
	return true
}

// matches may return false for a tag that git would match, but never true for one that git would not.
func (t tag) matches(pattern string) bool {
	matched, _ := path.Match(pattern, t.Name)
	return matched && !strings.ContainsAny(pattern, "!:")
}

// asksWhetherDirty reports whether the answer to a question that a stub can answer changes with an edit to a tracked file.
func asksWhetherDirty(question []string) bool {
	return question[0] == "update-index" || question[0] == "describe" &&
		slices.ContainsFunc(question, func(arg string) bool { return strings.HasPrefix(arg, "--dirty") || strings.HasPrefix(arg, "--broken") })
}
