package view

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var severityStyles = map[kilnv1.Severity]term.Style{finding.Error: term.Red, finding.Warning: term.Yellow, finding.Note: term.Cyan}

// Findings writes findings, with their files under dir.
func Findings(out *term.Stream, findings []*kilnv1.Finding, dir string) {
	for _, f := range findings {
		var facts []string
		if f.GetLogLine() > 0 {
			facts = append(facts, fmt.Sprintf("log line %d", f.GetLogLine()))
		}
		writeFinding(out, f, dir, facts)
	}
}

// writeFinding starts as a compiler's message does, so that an editor can follow it.
func writeFinding(out *term.Stream, f *kilnv1.Finding, dir string, facts []string) {
	if f.GetLine() == 0 { // It may be a file of the installed tree.
		dir = ""
	}
	out.Linef("%s%s %s %s", out.Paint(term.Bold, location(dir, f.GetFile(), f.GetLine())), out.Paint(severityStyles[f.GetSeverity()], f.GetSeverity().Word()+":"),
		out.Paint(term.Bold, term.OneLine(f.GetSummary(), false)), out.Paint(term.Faint, "["+f.GetKind()+"]"))
	for _, line := range f.GetEvidence() {
		out.Linef("  %s %s", out.Paint(term.Faint, "|"), term.OneLine(line, false))
	}
	if remedy := term.OneLine(f.GetRemedy(), false); remedy != "" {
		if width, _ := out.Size(); out.IsTerminal {
			remedy = wrap(remedy, width-4)
		}
		out.Linef("  %s", strings.ReplaceAll(remedy, "\n", "\n  "))
	}
	for _, change := range f.GetChanges() {
		out.Linef("  %s", term.OneLine(change, false))
	}
	if len(facts) > 0 {
		out.Linef("  %s", out.Paint(term.Faint, "("+strings.Join(facts, "; ")+")"))
	}
	out.Linef("")
}

// wrap hides hyphens from Wordwrap, which would break a flag at one.
func wrap(text string, width int) string {
	const unbreakable = "\u2011"
	return strings.ReplaceAll(ansi.Wordwrap(strings.ReplaceAll(text, "-", unbreakable), width, ""), unbreakable, "-")
}

func location(dir, file string, line int32) string {
	if file == "" {
		return ""
	}
	if !path.IsAbs(file) {
		file = path.Join(dir, file)
	}
	if line > 0 {
		file += fmt.Sprintf(":%d", line)
	}
	return term.OneLine(file, false) + ": "
}

// HasFindings reports whether BuildFindings has anything to write.
func HasFindings(b *kilnv1.Build) bool {
	return len(describe.Groups(b)) > 0 || len(describe.NewWarnings(b)) > 0
}

// BuildFindings writes each finding once, for all the jobs that share it, and then the new warnings.
// Unless all is true, it leaves out notes, and the errors past the first few.
func BuildFindings(out *term.Stream, b *kilnv1.Build, dir string, all bool) {
	const few = 5
	shown, hidden := 0, 0
	for _, g := range describe.Groups(b) {
		switch severity := g.Finding.GetSeverity(); {
		case !all && severity == finding.Note:
		case !all && severity == finding.Error && shown >= few && !g.IsRoot:
			hidden++
		default:
			shown++
			writeFinding(out, g.Finding, dir, factsOf(g, b))
		}
	}
	if hidden > 0 {
		out.Linef("'kiln explain %d' shows %s.\n", b.GetId(), english.Plural(hidden, "more error", ""))
	}
	writeNewWarnings(out, b, dir, all)
}

// BuildFindingList returns each of a build's findings once, root causes first.
func BuildFindingList(b *kilnv1.Build) []*kilnv1.Finding {
	return Each(describe.Groups(b), func(g *describe.Group) *kilnv1.Finding { return g.Finding })
}

func factsOf(g *describe.Group, b *kilnv1.Build) []string {
	var facts []string
	if reach := g.Reach(b); reach != "" {
		facts = append(facts, reach)
	}
	if f := g.Finding; f.GetTimesSeen() > 1 {
		facts = append(facts, fmt.Sprintf("first seen in build %d; seen %d times", f.GetFirstSeenBuild(), f.GetTimesSeen()))
	} else if f.GetTimesSeen() == 1 {
		facts = append(facts, "not seen before")
	}
	if line := g.Finding.GetLogLine(); line > 0 {
		command := fmt.Sprintf("kiln logs %d", b.GetId())
		if len(b.GetJobs()) > 1 {
			command += " -t " + shellquote.Join(g.Jobs[0].GetName())
		}
		facts = append(facts, fmt.Sprintf("line %d of %s", line, command))
	}
	return facts
}

func writeNewWarnings(out *term.Stream, b *kilnv1.Build, dir string, all bool) {
	const few = 10
	bySince := describe.NewWarnings(b)
	for _, since := range slices.Sorted(maps.Keys(bySince)) {
		out.Linef("%s", out.Paint(term.Yellow, fmt.Sprintf("New warnings since build %d, which passed:", since)))
		for i, w := range bySince[since] {
			if i == few && !all {
				out.Linef("and more, which 'kiln show %d' lists", b.GetId())
				break
			}
			out.Linef("%s%s", location(dir, w.GetFile(), w.GetLine()), withFlag(w.GetMessage(), w.GetFlag()))
		}
		out.Linef("")
	}
}

func withFlag(message, flag string) string { return message + inBrackets(flag) }
