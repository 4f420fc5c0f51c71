package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/outputs"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
)

type auditNotes struct {
	Allow  []string
	Report elfcheck.Report
	// Libraries has the ctime of each library outside the tree that the report depends on.
	Libraries map[string]int64
}

func (in *Inspector) outsideLibraries(report elfcheck.Report) map[string]int64 {
	libraries := map[string]int64{}
	for _, need := range report.Needs {
		if _, seen := libraries[need.ResolvedIn]; !seen && !disk.Within(need.ResolvedIn, in.Workspace.Stage()) {
			resolved, _ := in.Env.Files.Resolve(need.ResolvedIn)
			stat, _ := disk.Lstat(in.Env.Files.Direct(resolved))
			libraries[need.ResolvedIn] = stat.Ctime
		}
	}
	return libraries
}

// Audit is the audit step. The agent reads the files itself, and runs none.
func (in *Inspector) Audit(ctx context.Context) (files int, reused bool, _ error) {
	report, reused, err := in.auditInstalled(ctx)
	if err != nil {
		return 0, false, err
	}
	for _, f := range report.Findings {
		in.findings = append(in.findings, proto.CloneOf(f))
		in.Log.Notef("audit: %s: %s", f.GetSeverity().Word(), f.GetSummary())
	}
	if finding.HasError(report.Findings) {
		err = &verdict.Failure{Reason: "the installed files would not load", Kind: report.Findings[0].GetKind()}
	}
	return report.Files, reused, err
}

// auditInstalled reuses a report that has no error, for as long as its libraries stay as they are.
func (in *Inspector) auditInstalled(ctx context.Context) (report elfcheck.Report, reused bool, err error) {
	var known *auditNotes
	staged := in.Workspace.Staged()
	_ = json.Unmarshal(staged.Audit(), &known) // A new install has none.
	if known != nil && !finding.HasError(known.Report.Findings) && slices.Equal(known.Allow, in.Env.Spec.GetAuditAllow()) &&
		maps.Equal(known.Libraries, in.outsideLibraries(known.Report)) {
		return known.Report, true, nil
	}
	prefix, _, _, err := outputs.Installed(in.Env)
	if err == nil {
		if err := in.Env.CheckStaged(prefix); err != nil {
			return report, false, err
		}
		report, err = in.auditStaged(ctx, prefix)
	}
	if err != nil {
		return report, false, fmt.Errorf("audit %w", cmp.Or(context.Cause(ctx), err))
	}
	notes, _ := json.Marshal(auditNotes{in.Env.Spec.GetAuditAllow(), report, in.outsideLibraries(report)}) // Nothing in them can fail to encode.
	staged.SetAudit(notes)
	return report, false, nil
}

func (in *Inspector) auditStaged(ctx context.Context, prefix string) (elfcheck.Report, error) {
	options := elfcheck.Options{
		Prefix: prefix, Arch: in.Env.Machine.GetArch(), Allow: in.Env.Spec.GetAuditAllow(),
		BuildDirs: []string{in.Env.Places.Source, in.Env.Places.Build, in.Env.Places.Stage}, LibraryDirs: in.libraryDirs(nil),
		Image: in.Env.Files, Hidden: in.Env.Hidden(),
	}
	for _, view := range in.Env.SDKs {
		options.SDKs = append(options.SDKs, view.GetPath())
	}
	dir := path.Join(in.Workspace.Stage(), prefix)
	report, err := elfcheck.Tree(ctx, dir, options)
	if err != nil || !slices.ContainsFunc(report.Needs, func(need elfcheck.Need) bool { return need.ResolvedIn == "" }) {
		return report, err
	}
	// The linker found every library somewhere. Before one is reported missing, look in the directories that the build's own files name.
	wider := in.libraryDirs(in.buildFiles())
	if slices.Equal(wider, options.LibraryDirs) {
		return report, nil
	}
	options.LibraryDirs = wider
	return elfcheck.Tree(ctx, dir, options)
}
