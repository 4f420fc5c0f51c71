package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Bisection is the result of kiln bisect in JSON.
type Bisection struct {
	Culprit
	Submodule   *SubmoduleCulprit `json:"submodule,omitempty"`
	Job         string            `json:"job"`
	Fingerprint string            `json:"fingerprint"`
	Summary     string            `json:"summary"`
	Probes      []Probe           `json:"probes"`
}

// Culprit is the first commit that has a failure, in JSON.
type Culprit struct {
	Hash    string `json:"culprit"`
	Author  string `json:"author"`
	Date    string `json:"date"`
	Subject string `json:"subject"`
	// Unsure are earlier commits that are broken in another way, and so may have brought it unseen.
	Unsure []string `json:"unsure,omitempty"`
}

// OfCulprit converts a culprit, without what was found in its submodule.
func OfCulprit(c revision.Culprit) Culprit {
	return Culprit{c.Hash, c.Author, c.Date, c.Subject, c.Unsure}
}

// SubmoduleCulprit is the first such commit of a submodule that the culprit moves, in JSON.
type SubmoduleCulprit struct {
	Path string `json:"path"`
	Culprit
}

// Probe is a commit that was built, in JSON.
type Probe struct {
	Commit    string `json:"commit"`
	Submodule string `json:"submodule,omitempty"`
	Build     string `json:"build"`
	Verdict   string `json:"verdict"`
}

// ProbeLine writes what a probe has shown.
func ProbeLine(out *term.Stream, p Probe, b *kilnv1.Build) {
	style := map[string]term.Style{"good": term.Green, "bad": term.Red, "skipped": term.Yellow}[p.Verdict]
	line := fmt.Sprintf("%s  %s  build %s, %s", strings.TrimSpace(fmt.Sprintf("%s %.12s", p.Submodule, p.Commit)), out.Paint(style, fmt.Sprintf("%-7s", p.Verdict)),
		p.Build, prose.Duration(describe.BuildTime(b, time.Now())))
	if job := b.GetJobs()[0]; p.Verdict == "skipped" && describe.RootCause(job) != nil {
		line += ": " + term.OneLine(describe.RootCause(job).GetSummary(), false)
	} else if p.Verdict == "skipped" {
		line += ": " + term.OneLine(job.GetReason(), false)
	}
	out.Linef("%s", line)
}

// BisectionReport names the culprit.
func BisectionReport(out *term.Stream, b Bisection) {
	culprit(out, "The first commit with this failure is", b.Culprit)
	if b.Submodule != nil {
		culprit(out, fmt.Sprintf("It moves the submodule %s, in which the first is", term.OneLine(b.Submodule.Path, false)), b.Submodule.Culprit)
	}
}

func culprit(out *term.Stream, lead string, c Culprit) {
	out.Linef("%s %s\n  %s\n  %s, %s", lead, out.Paint(term.Bold, c.Hash), term.OneLine(c.Subject, false), term.OneLine(c.Author, false), c.Date)
	if len(c.Unsure) > 0 {
		out.Linef("  These before it are broken in another way, which may hide this failure: %s",
			prose.FirstFew(Each(c.Unsure, func(hash string) string { return fmt.Sprintf("%.12s", hash) }), 6, ", "))
	}
}
