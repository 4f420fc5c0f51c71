package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var refHeading = []string{"REF", "COMMIT", "BUILD", "STATE", "BROKEN"}

// Guards writes a row for each guarded branch, and then what holds any guard back.
func Guards(out *term.Stream, guards []*kilnv1.GuardStatus) {
	var rows [][]string
	for _, s := range guards {
		name, before := []string{s.GetGuard().GetName()}, len(rows)
		for _, ref := range s.GetRefs() {
			if ref.GetKind() == kilnv1.RefKind_REF_KIND_BRANCH || len(rows) == before {
				rows = append(rows, slices.Concat(name, refRow(out, ref)))
			}
		}
		if len(rows) == before {
			rows = append(rows, append(name, "none yet"))
		}
	}
	out.Table(append([]string{"GUARD"}, refHeading...), rows)
	for _, s := range guards {
		for _, trouble := range slices.Concat(s.GetTroubles(), s.GetNotes()) {
			out.Linef("%s: %s", s.GetGuard().GetName(), term.OneLine(trouble, false))
		}
	}
}

func refRow(out *term.Stream, ref *kilnv1.GuardRef) []string {
	word, more := describe.RefState(ref)
	now := out.Paint(stateStyles[word], word) + more
	broken := prose.FirstFew(Each(describe.BrokenJobs(ref), func(b describe.BrokenJob) string { return b.Name }), 4, ", ")
	return []string{term.OneLine(ref.Title(), false), fmt.Sprintf("%.12s", cmp.Or(ref.GetBuildCommit(), ref.GetCommit())), ofGuardRef(ref).Build, now, broken}
}

// GuardDetails writes a guard's settings, its refs, and what is broken on them.
func GuardDetails(out *term.Stream, s *kilnv1.GuardStatus) {
	out.Linef("%s: %s", out.Paint(term.Bold, s.GetGuard().GetName()), term.OneLine(s.GetGuard().GetRepository(), false))
	indented(out, slices.DeleteFunc(guardFacts(s), func(fact []string) bool { return fact[1] == "" }))
	if refs := s.GetRefs(); len(refs) > 0 {
		out.Linef("")
		out.Table(slices.Clone(refHeading), Each(refs, func(ref *kilnv1.GuardRef) []string { return refRow(out, ref) }))
	}
	for _, ref := range s.GetRefs() {
		for _, b := range describe.BrokenJobs(ref) {
			out.Linef("\n%s fails on %s since build %d: %s", b.Name, term.OneLine(ref.Title(), false), b.GetBrokeIn(), term.OneLine(b.GetCause(), false))
			if ref.GetKind() == kilnv1.RefKind_REF_KIND_BRANCH {
				out.Linef("  %s", term.OneLine(b.Verdict(), false))
			}
		}
	}
	for _, trouble := range s.GetTroubles() {
		out.Linef("\n%s %s", out.Paint(term.Yellow, "Trouble:"), term.OneLine(trouble, false))
	}
	for _, note := range s.GetNotes() {
		out.Linef("\nNote: %s", term.OneLine(note, false))
	}
}

func guardFacts(s *kilnv1.GuardStatus) [][]string {
	g := s.GetGuard()
	when := func(holds bool, text string) string { return map[bool]string{true: text}[holds] }
	var uses []string
	for _, name := range slices.Sorted(maps.Keys(g.GetUses())) {
		uses = append(uses, name+"="+g.GetUses()[name])
	}
	return [][]string{
		{"Recipe", g.GetRecipeName() + when(g.GetOwnRecipe(), ", from each commit's "+recipeFileOf(g))},
		{"Uses", strings.Join(uses, ", ")},
		{"Clean", when(g.GetClean(), "yes")},
		{"Targets", strings.Join(g.GetTargets(), ", ")},
		{"Branches", strings.Join(g.GetBranches(), ", ") + when(g.GetPullRequests(), ", and their pull requests") + when(g.GetPullNetwork(), ", which may use the network")},
		{"Tags", strings.Join(g.GetTags(), ", ")},
		{"Polls", when(g.GetPoll() != nil, "every "+prose.Duration(g.GetPoll().AsDuration()))},
		{"Schedule", when(g.GetCron() != "", g.GetCron()+", next at "+prose.Clock(s.GetNextScheduledAt().AsTime(), time.Now()))},
		{"Webhook", s.GetWebhookUrl()},
		{"Statuses", when(g.GetForge() != nil, g.GetForge().GetProject()+" at "+g.GetForge().GetApiUrl())},
		{"Notifies", when(s.GetNotifies(), "of broke and fixed")},
		{"Tests", when(g.GetTest(), "with the check step and the runs")},
		{"Bisects", when(g.GetNoBisect(), "no")},
		{"Undelivered", when(s.GetUndelivered() > 0, fmt.Sprint(s.GetUndelivered()))},
		{"Last look", when(s.GetCheckedAt() != nil, humanize.Time(s.GetCheckedAt().AsTime()))},
		{"Added", humanize.Time(g.GetAddedAt().AsTime()) + ", by " + g.GetAddedBy()},
	}
}

// recipeFileOf returns "" for a guard with a stored recipe.
func recipeFileOf(g *kilnv1.Guard) string {
	if !g.GetOwnRecipe() {
		return ""
	}
	return cmp.Or(g.GetRecipeFile(), recipe.FileName)
}
