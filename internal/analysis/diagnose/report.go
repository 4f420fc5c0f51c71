package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	maxFindings      = 20
	maxEvidenceLines = 10
	maxSubjectBytes  = 200
	maxEvidenceBytes = 400
	maxTextBytes     = 400
	maxSentenceBytes = 1000
	namedOthers      = 20
)

// fixCode is the placeholder with which a remedy starts if it tells the user to fix the code at the finding's position.
const fixCode = "fix_code"

// builtinPlaceholders are the placeholders that any template may use, besides the groups that the rule's patterns capture.
var builtinPlaceholders = []string{"subject", "message", "file", "where", "triplet", "parameters", fixCode}

// reporter turns causes into findings, with a summary and a remedy.
type reporter struct {
	tree  tree
	arch  string
	empty emptyDirs
	// step is "" in a log that kiln did not write. status is its exit status, or 0 if that is not known.
	step   string
	status int
}

func (r reporter) findings(causes []cause) []Cause {
	var list []Cause
	var previous cause
	for _, c := range causes {
		f := r.finding(c)
		repeats := func(other Cause) bool {
			isOtherFileOfSameName := f.GetKind() == finding.CompileError && isUnit(f.GetFile()) &&
				other.GetFile() != f.GetFile() && path.Base(other.GetFile()) == path.Base(f.GetFile())
			return other.GetFingerprint() == f.GetFingerprint() && !isOtherFileOfSameName
		}
		switch {
		case slices.ContainsFunc(list, repeats):
		case len(list) > 0 && c.isOfSameLink(previous):
			first := list[len(list)-1]
			first.Summary = clip(first.GetSummary()+" "+f.GetSummary(), maxSentenceBytes)
		case len(list) == maxFindings:
			return list
		default:
			list, previous = append(list, c.export(f)), c
		}
	}
	return list
}

func (r reporter) finding(c cause) *kilnv1.Finding {
	moved, header := c.atCaller()
	f := r.describe(moved)
	f.Summary += header
	if header != "" {
		f.Evidence = evidence(c)
		if logged := cmp.Or(c.macro.logged, c.caller.logged); !slices.Contains(f.Evidence, logged) {
			f.Evidence = slices.Insert(f.Evidence, 0, logged)
		}
	}
	r.describeInstalledHeader(f, moved)
	if c.rule.summary == "" {
		r.describeStop(f, c.event)
	}
	switch f.Kind {
	case finding.DuplicateSymbol:
		describeMangled(f)
		describeDuplicate(f, c.event)
	case finding.UndefinedReference, finding.UnresolvedSymbol:
		describeListedSymbol(f, c.event)
		describeMangled(f)
	case finding.WarningAsError:
		describeUnmarkedWarning(f, c.event)
	case finding.MakeRuleMissing, finding.FileMissing, finding.HeaderMissing:
		r.empty.describeSubmodule(f, c)
	case finding.Unknown:
		describeBareTest(f, c)
		describeGenerator(f, c)
	case finding.CommandMissing:
		if _, isMake := makeLevel(c.failure.text); c.inAutogen && !isMake {
			f.Kind = finding.AutogenToolMissing
		}
	case finding.CompilerCrash, finding.OutOfMemory:
		describeCrashedFile(f, c)
	}
	describeKernelChange(f, c)
	describeTwoInstalls(f, c.event)
	c.namesConfigLog = c.rule.namesConfigLog
	if c.probe.cause != nil {
		r.describeProbe(f, &c)
	} else if c.failure.from == fromConfigure && c.check != "" {
		describeCheck(f, &c)
	}
	mentionConfigLog(f, c)
	if c.macro.file != "" && !isSystemHeader(c.file) { // One fault of a macro shows wherever that is used.
		moved = c
	}
	f.Fingerprint = r.fingerprint(f, moved)
	f.Subject, f.File = clip(f.Subject, maxSubjectBytes), clip(f.File, maxSentenceBytes)
	f.Summary, f.Remedy = clip(f.Summary, maxSentenceBytes), clip(f.Remedy, maxSentenceBytes)
	f.Evidence = f.Evidence[:min(len(f.Evidence), maxEvidenceLines)]
	for i, line := range f.Evidence {
		f.Evidence[i] = clip(line, maxEvidenceBytes)
	}
	return f
}

// describe fills in the templates of the rule.
func (r reporter) describe(c cause) *kilnv1.Finding {
	f := &kilnv1.Finding{Kind: c.rule.kind, Severity: finding.Error, LogLine: c.line, Evidence: evidence(c)}
	f.File = r.tree.resolve(c.file, c.directories())
	if f.File != "" {
		f.Line = int32(c.row)
	}
	value := func(name string) string { return clip(r.value(name, c, f), maxTextBytes) }
	f.Subject = cmp.Or(c.rule.subject.fill(value), value("subject"))
	f.Summary = c.rule.summary.fill(func(name string) string {
		if name == "where" && f.File != "" { // The full place is printed before the summary.
			return path.Base(f.File)
		}
		return value(name)
	})
	if strings.HasSuffix(f.Summary, "?.") || strings.HasSuffix(f.Summary, "!.") {
		f.Summary = strings.TrimSuffix(f.Summary, ".")
	}
	f.Remedy = r.remedy(c.rule.remedy, c, f)
	if len(c.others) > 0 && c.from != fromCompiler {
		f.Summary += " The same goes for " + strings.Join(c.others[:min(len(c.others), namedOthers)], ", ")
		if len(c.others) == maxOthers {
			f.Summary += ", and many more"
		} else if len(c.others) > namedOthers {
			f.Summary += fmt.Sprintf(", and %d more", len(c.others)-namedOthers)
		}
		f.Summary += "."
	}
	return f
}

func (r reporter) remedy(text template, c cause, f *kilnv1.Finding) string {
	return text.fill(func(name string) string { return clip(r.value(name, c, f), maxTextBytes) })
}

func (r reporter) value(name string, c cause, f *kilnv1.Finding) string {
	e := c.event
	file := cmp.Or(f.File, e.file, e.unit, c.failure.source())
	switch name {
	case "subject":
		return cmp.Or(f.Subject, e.refused, e.subject(), guessSubject(e))
	case "message":
		return e.sentence()
	case "file":
		return cmp.Or(file, "the source")
	case "where":
		if e.row > 0 && e.file != "" {
			return fmt.Sprintf("%s:%d", file, e.row)
		}
		return cmp.Or(file, "the source")
	case "parameters":
		return cmp.Or(e.value(name), e.parameters()) // A site's rule may have a group of this name.
	case fixCode:
		return "Fix the code at " + r.value("where", c, f) + "."
	case "triplet":
		return recipe.Triplet(cmp.Or(r.arch, "<arch>"))
	}
	return e.value(name)
}

var linkerPath = lazyPattern(`^\S*/([^\s/]*\bld(?:\.\w+)?: )`)

var quotedName = lazyPattern(`(?:named|member|field|for|of|identifier) ['"]([^'"]+)['"]|['"]([A-Za-z_~][^'"]*)['"]`)

// guessSubject takes the name that a message quotes, or else its file or its words.
func guessSubject(e *event) string {
	all := quotedName().FindAllStringSubmatch(e.text, 3)
	if i := slices.IndexFunc(all, func(m []string) bool { return m[1] != "" }); i >= 0 {
		return all[i][1]
	}
	if len(all) > 0 {
		return all[0][2]
	}
	if e.from == fromCompiler {
		return path.Base(cmp.Or(e.file, "the source"))
	}
	return clip(e.sentence(), 80)
}

// sentence returns the message in a form that fits into a summary.
func (e *event) sentence() string {
	message := cmp.Or(e.value("message"), e.message)
	if e.from == fromCompiler {
		message = withShortTypes(message)
	}
	return strings.Trim(linkerPath().ReplaceAllString(message, "$1"), ".,* ")
}

// directories returns the directories that the cause's file name may be relative to. Those of the make that failed are the
// likeliest, and come last.
func (c cause) directories() []makeDir {
	level, isMake := makeLevel(c.failure.text)
	if c.from == fromConfigure {
		return append(slices.Clone(c.dirs), makeDir{}) // CMake and Meson name files from the top.
	}
	dirs := slices.Clone(c.dirs)
	for _, dir := range c.failure.dirs {
		if isMake && dir.level == level && slices.Contains(c.dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
