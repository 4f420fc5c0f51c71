package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/text/prose"
)

// Verification is the result of kiln verify in JSON. What the provenance says is there only if its signature holds.
type Verification struct {
	Verified bool          `json:"verified"`
	KeyID    string        `json:"key_id"`
	Files    []CheckedFile `json:"files"`
	Unsigned []string      `json:"unsigned,omitempty"`
	*attest.Request
	*attest.Record
}

// CheckedFile is the verdict on one file, in JSON.
type CheckedFile struct {
	Name    string `json:"name"`
	Problem string `json:"problem,omitempty"`
}

// OfVerdict converts what was found with key.
func OfVerdict(v attest.Verdict, key attest.PublicKey) Verification {
	converted := Verification{Verified: v.Passed(), KeyID: key.Fingerprint(), Unsigned: v.Unsigned,
		Files: Each(v.Checks, func(c attest.Check) CheckedFile { return CheckedFile{c.File, c.Problem} })}
	if v.Provenance != nil {
		converted.Request, converted.Record = &v.Provenance.Request, &v.Provenance.Record
	}
	return converted
}

// VerificationReport writes the provenance, and the verdict on each file.
func VerificationReport(out *term.Stream, v attest.Verdict, key attest.PublicKey) {
	if v.Provenance != nil {
		writeProvenance(out, v.Provenance)
	}
	out.Table(nil, Each(v.Checks, func(c attest.Check) []string {
		if c.Problem != "" {
			return []string{out.Paint(term.Red, "FAILED"), c.File, c.Problem}
		}
		return []string{out.Paint(term.Green, "ok"), c.File}
	}))
	if len(v.Unsigned) > 0 {
		out.Linef("%s no part of the release, and so not checked: %s", out.Paint(term.Yellow, "warning:"), term.OneLine(prose.FirstFew(v.Unsigned, 10, ", "), false))
	}
	if v.Passed() {
		out.Linef("%s %s of %s with the key %s.", out.Paint(term.Green, "Verified"), english.Plural(len(v.Checks), "file", ""), v.Provenance.Release, key.Fingerprint())
	} else {
		out.Linef("%s Do not use these files.", out.Paint(term.Red, "Not verified."))
	}
}

func writeProvenance(out *term.Stream, p *attest.Provenance) {
	out.Linef("Release %s, by %s on %s", p.Release, p.Releaser, p.Builder)
	recipe := p.Recipe.Name
	if p.Recipe.Revision > 0 {
		recipe += fmt.Sprintf(" r%d", p.Recipe.Revision)
	}
	facts := [][]string{{"Commit", p.Commit}, {"Tree", p.Tree}, {"Recipe", recipe}}
	for _, job := range p.Jobs {
		switch job.Purpose {
		case attest.ForRelease:
			facts = append(facts, []string{"Built", fmt.Sprintf("%s on %s (%s)%s", job.Name, job.Node, job.Arch, builtWith(job))})
			facts = append(facts, Each(job.Repairs, func(repair string) []string { return []string{"Repaired", repair} })...)
		case attest.ForReproduction:
			facts = append(facts, []string{"Reproduced", job.Name + " on " + job.Node})
		}
	}
	facts = append(facts, Each(p.Skipped, func(s attest.Skipped) []string { return []string{"Left out", s.Name + ": " + s.Reason} })...)
	indented(out, facts)
	out.Linef("")
}

// builtWith names the SDKs, after the compiler that the recipe chose, or else the node's gcc.
func builtWith(job attest.Job) string {
	parts := job.SDKs
	if job.Compiler != nil {
		parts = slices.Concat([]attest.Package{*job.Compiler}, parts)
	} else if i := slices.IndexFunc(job.Toolchain, func(tool attest.Package) bool { return tool.Name == "gcc" }); i >= 0 {
		parts = slices.Concat(job.Toolchain[i:i+1], parts)
	}
	if len(parts) == 0 {
		return ""
	}
	return ", which had " + strings.Join(Each(parts, func(p attest.Package) string { return strings.TrimSpace(p.Name + " " + p.Version) }), ", ")
}
