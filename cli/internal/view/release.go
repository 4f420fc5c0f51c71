package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Releases writes a row for each release.
func Releases(out *term.Stream, releases []*kilnv1.Release) {
	out.Table([]string{"NAME", "STATE", "RECIPE", "COMMIT", "OWNER", "BUILD", "STARTED"}, Each(releases, func(r *kilnv1.Release) []string {
		return []string{r.GetName(), releaseState(out, r), describe.Recipe(r), fmt.Sprintf("%.8s", r.GetCommit()), r.GetOwner(),
			ID(r.GetBuildId()), humanize.Time(r.GetCreatedAt().AsTime())}
	}))
}

func releaseState(out *term.Stream, r *kilnv1.Release) string {
	word := describe.ReleaseState(r)
	return out.Paint(stateStyles[word], word)
}

// PurposeOf says what one of a release's builds does.
func PurposeOf(r *kilnv1.Release, build uint64) string {
	switch build {
	case r.GetDistBuildId():
		return "makes the source tarball"
	case r.GetProofBuildId():
		return "builds from the source tarball"
	case r.GetSecondBuildId():
		return "builds the commit again"
	}
	for _, proof := range r.GetPackageProofs() {
		if proof.GetBuildId() == build {
			return "installs the packages of " + proof.GetJob()
		}
	}
	return "builds the commit"
}

// ReleaseDetails writes all that is known of a release.
func ReleaseDetails(out *term.Stream, r *kilnv1.Release) {
	out.Linef("Release %s: %s", r.GetName(), releaseState(out, r))
	facts := [][]string{{"Commit", r.GetCommit()}, {"Recipe", describe.Recipe(r)}, {"Owner", r.GetOwner()},
		{"Started", r.GetCreatedAt().AsTime().Local().Format(time.DateTime)}}
	for _, id := range r.OwnBuilds() {
		facts = append(facts, []string{"Build " + ID(id), PurposeOf(r, id)})
	}
	if r.Published() {
		facts = append(facts, []string{"Signed by", r.GetKeyId()})
	} else if r.GetReason() != "" {
		facts = append(facts, []string{"Reason", r.GetReason()})
	}
	indented(out, facts)
	releaseContent(out, r)
}

// ReleaseOutcome writes how a release has ended.
func ReleaseOutcome(out *term.Stream, r *kilnv1.Release) {
	releaseContent(out, r)
	out.Linef("")
	ReleaseVerdict(out, r)
}

// ReleaseVerdict writes the last line of a release.
func ReleaseVerdict(out *term.Stream, r *kilnv1.Release) {
	if r.Published() {
		out.Linef("Release %s is %s. 'kiln release get %[1]s' downloads it.", r.GetName(), releaseState(out, r))
	} else {
		out.Linef("Release %s is %s: %s.", r.GetName(), out.Paint(term.Red, "not published"), term.OneLine(r.GetReason(), false))
	}
}

func releaseContent(out *term.Stream, r *kilnv1.Release) {
	if len(r.GetSkipped())+len(r.GetPackageProofs())+len(r.GetReproductions()) > 0 {
		out.Linef("")
	}
	for _, skipped := range r.GetSkipped() {
		out.Linef("%s is %s, since %s.", skipped.GetJob(), out.Paint(term.Yellow, "left out"), skipped.GetReason())
	}
	for _, proof := range r.GetPackageProofs() {
		if proof.GetBuildId() == 0 {
			out.Linef("The packages of %s are %s, since it has no image to install them in.", proof.GetJob(), out.Paint(term.Yellow, "not proved"))
		} else if r.Published() {
			out.Linef("The packages of %s install in a fresh copy of its image, and pass the audit there.", proof.GetJob())
		}
	}
	for _, reproduction := range r.GetReproductions() {
		writeReproduction(out, reproduction)
	}
	if len(r.GetFiles()) > 0 {
		out.Linef("")
		out.Table([]string{"FILE", "SIZE", "SHA-256"}, Each(r.GetFiles(), func(f *kilnv1.ReleaseFile) []string {
			return []string{f.GetName(), humanize.IBytes(uint64(f.GetSize())), fmt.Sprintf("%x", f.GetSha256())}
		}))
	}
}

func writeReproduction(out *term.Stream, r *kilnv1.Reproduction) {
	where := "on " + r.GetFirstNode() + " and on " + r.GetSecondNode()
	if r.GetFirstNode() == r.GetSecondNode() {
		where = "twice on " + r.GetFirstNode()
	}
	count := int(r.GetDifferenceCount())
	if count == 0 {
		out.Linef("%s, built %s, is %s.", r.GetJob(), where, out.Paint(term.Green, "the same"))
		return
	}
	out.Linef("%s, built %s, %s in %s:", r.GetJob(), where, out.Paint(term.Red, "differs"), english.Plural(count, "file", ""))
	indented(out, Each(r.GetDifferences(), func(d *kilnv1.FileDifference) []string {
		if len(d.GetSections()) > 0 {
			return []string{d.GetPath(), d.GetHow() + " in " + strings.Join(d.GetSections(), ", ")}
		}
		return []string{d.GetPath(), d.GetHow()}
	}))
	if more := count - len(r.GetDifferences()); more > 0 {
		out.Linef("  and %d more", more)
	}
}
