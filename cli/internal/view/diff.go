package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/analysis/compare"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Diff is a comparison in JSON.
type Diff struct {
	A    DiffSide        `json:"a"`
	B    DiffSide        `json:"b"`
	Jobs []*compare.Pair `json:"jobs"`
}

// DiffSide is one of the two builds of a comparison, in JSON.
type DiffSide struct {
	// Name is the id or the release's name, as it was given.
	Name           string `json:"name"`
	Build          string `json:"build"`
	Recipe         string `json:"recipe"`
	RecipeRevision uint32 `json:"recipe_revision,omitempty"`
	Commit         string `json:"commit,omitempty"`
	Dirty          bool   `json:"dirty"`
	// Unpaired are the jobs that the other side lacks.
	Unpaired []string `json:"unpaired"`

	summary string
}

// OfDiffSide converts a side.
func OfDiffSide(name string, b *kilnv1.Build, unpaired []*kilnv1.Job) DiffSide {
	return DiffSide{name, ID(b.GetId()), b.GetRecipeName(), b.GetRecipeRevision(), b.GetCommit(), b.GetDirty(), Each(unpaired, (*kilnv1.Job).GetName),
		fmt.Sprintf("build %d of %s, %s", b.GetId(), describe.Recipe(b), describe.Source(b))}
}

// fewChanges is how much of a list is shown unless all is asked for.
const fewChanges = 10

type diffWriter struct {
	out *term.Stream
	all bool
}

// WriteDiff writes a comparison, with the jobs that break the ABI first.
func WriteDiff(out *term.Stream, d Diff, all bool) {
	w := diffWriter{out, all}
	for i, side := range []DiffSide{d.A, d.B} {
		out.Linef("%c: %s", "AB"[i], side.summary)
		if len(side.Unpaired) > 0 {
			out.Linef("   not compared, for want of a partner: %s", strings.Join(side.Unpaired, ", "))
		}
	}
	for _, pair := range breaksFirst(d.Jobs, func(p *compare.Pair) bool { return p.ABI == compare.Broken }) {
		out.Linef("")
		w.pair(pair)
	}
}

func breaksFirst[T any](list []T, breaks func(T) bool) []T {
	rest := slices.DeleteFunc(slices.Clone(list), breaks)
	return append(slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !breaks(item) }), rest...)
}

var abiVerdicts = map[compare.ABI]struct {
	style term.Style
	words string
}{
	compare.Broken:    {term.Red, "ABI break"},
	compare.Kept:      {term.Green, "no ABI break in the symbol tables, which do not show types"},
	compare.Unknown:   {term.Yellow, "the ABI was not checked"},
	compare.Unrelated: {term.Plain, "two architectures, which share no ABI"},
}

func (w diffWriter) pair(p *compare.Pair) {
	title, verdict := strings.Join(slices.Compact([]string{p.A.Name, p.B.Name}), " -> "), abiVerdicts[p.ABI]
	w.out.Linef("%s: %s", w.out.Paint(term.Bold, title), w.out.Paint(verdict.style, verdict.words))
	for i, job := range []compare.Job{p.A, p.B} {
		outcome := w.out.Paint(stateStyles[job.State], job.State)
		if job.Node != "" {
			outcome += fmt.Sprintf(" on %s (%s)", job.Node, job.Arch)
		}
		w.out.Linef("  %c %s", "AB"[i], strings.TrimSuffix(outcome+": "+job.Reason, ": "))
	}
	shorten(w, "  ", breaksFirst(p.Libraries, func(l compare.Library) bool { return l.Breaks }), w.library)
	var same []string
	for _, part := range []struct {
		key, title string
		changes    []compare.Change
	}{
		{"findings", "findings", p.Findings}, {"recipe", "recipe", p.Recipe}, {"toolchain", "toolchain", p.Toolchain}, {"sdks", "SDKs", p.SDKs},
		{"defines", "configure's results", p.Defines}, {"warnings", "warnings", p.Warnings}, {"files", "installed files", p.Files},
	} {
		gaps := slices.DeleteFunc(slices.Clone(p.Missing), func(gap compare.Gap) bool { return gap.Part != part.key })
		if len(part.changes) > 0 {
			w.out.Linef("  %s", w.out.Paint(term.Bold, part.title+":"))
			shorten(w, "    ", part.changes, w.change)
		} else if len(gaps) == 0 {
			same = append(same, part.title)
		}
		for _, gap := range gaps {
			w.out.Linef("  %s %s", w.out.Paint(term.Bold, part.title+":"), w.out.Paint(term.Yellow, "missing: "+term.OneLine(gap.Reason, false)))
		}
	}
	if len(same) > 0 {
		w.out.Linef("  %s", w.out.Paint(term.Faint, "the same: "+strings.Join(same, ", ")))
	}
}

// shorten writes the start of a list, and counts the rest.
func shorten[T any](w diffWriter, indent string, list []T, write func(T)) {
	for i, item := range list {
		if i == fewChanges && !w.all && len(list) > i+1 {
			w.out.Linef("%s%s", indent, w.out.Paint(term.Faint, fmt.Sprintf("and %d more, which --all lists", len(list)-i)))
			return
		}
		write(item)
	}
}

func (w diffWriter) library(l compare.Library) {
	news := string(l.Kind)
	if l.Kind == compare.Changed && l.SONAMEA != l.SONAMEB {
		news = "SONAME " + cmp.Or(l.SONAMEA, "none") + " -> " + cmp.Or(l.SONAMEB, "none")
	} else if l.Kind == compare.Changed && l.SONAMEA != "" {
		news = "SONAME still " + l.SONAMEA
	}
	w.out.Linef("  %s %s%s", w.out.Paint(term.Bold, term.OneLine(l.Path, false)+":"), term.OneLine(news, false), w.breakMark(l.Breaks))
	named := func(changes []compare.Change, name func(string) string) []compare.Change {
		return Each(changes, func(c compare.Change) compare.Change { c.Name = name(c.Name); return c })
	}
	changes := slices.Concat(named(l.Versions, func(name string) string { return "version " + name }), named(l.Symbols, readableSymbol))
	shorten(w, "    ", breaksFirst(changes, func(c compare.Change) bool { return c.Breaks }), w.change)
	shorten(w, "    ", named(l.Needs, func(name string) string { return "needs " + name }), w.change)
}

func readableSymbol(label string) string {
	name, _, _ := strings.Cut(label, "@")
	return diagnose.Demangled(name) + label[len(name):]
}

func (w diffWriter) breakMark(breaks bool) string {
	if breaks {
		return " " + w.out.Paint(term.Red, "[breaks the ABI]")
	}
	return ""
}

func (w diffWriter) change(c compare.Change) {
	const longestValue = 160
	var sign string
	var values []string
	switch c.Kind {
	case compare.Added:
		sign, values = w.out.Paint(term.Green, "+"), []string{c.B}
	case compare.Removed:
		sign, values = w.out.Paint(term.Red, "-"), []string{c.A}
	case compare.Changed:
		sign, values = w.out.Paint(term.Yellow, "~"), []string{cmp.Or(c.A, `""`), cmp.Or(c.B, `""`)}
		if !w.all && len(c.A)+len(c.B) > longestValue {
			values[0], values[1] = whereTheyDiffer(values[0], values[1])
		}
	}
	if !w.all {
		values = Each(values, func(value string) string { return clip(value, longestValue) })
	}
	line := c.Name
	if value := strings.Join(values, " -> "); value != "" {
		line += ": " + value
	}
	w.out.Linef("    %s %s%s", sign, term.OneLine(line, false), w.breakMark(c.Breaks))
}

// whereTheyDiffer drops the words with which both texts start, except the last such word.
func whereTheyDiffer(a, b string) (_, _ string) {
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	start := strings.LastIndexByte(a[:max(0, strings.LastIndexByte(a[:shared], ' '))], ' ')
	if start <= 0 {
		return a, b
	}
	return "..." + a[start:], "..." + b[start:]
}
