package submit

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/revision"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// newExporter returns an exporter for the checkout that holds dir. No other command can use it until this one ends.
func (s *Submitter) newExporter(ctx context.Context, dir string) (*revision.Exporter, error) {
	dirs, err := home.Find()
	if err != nil {
		return nil, err
	}
	exporter, release, err := revision.OfCheckout(ctx, dir, filepath.Join(dirs.Cache, "revisions"))
	if errtype.Is[*git.Error](err) {
		return nil, exit.Usagef("%w; a revision needs a git checkout", err)
	} else if err == nil {
		s.AtEnd(release)
	}
	return exporter, err
}

// TakeRevision returns the project in dir as a revision has it. absent are the submodules that are not initialised, and so are empty.
func (s *Submitter) TakeRevision(ctx context.Context, dir, name string, limits *kilnv1.Limits) (p Project, absent []string, err error) {
	exporter, err := s.newExporter(ctx, dir)
	if err != nil {
		return p, nil, err
	}
	commit, err := revision.Resolve(ctx, git.In(dir), name)
	if err != nil {
		return p, nil, exit.AsUsage(err)
	}
	ref, _ := git.In(dir).Line(ctx, "rev-parse", "--symbolic-full-name", name) // Most revisions are no branch.
	branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
	if !isBranch {
		branch = ""
	}
	p, err = export(ctx, exporter, commit, branch, workingTree(dir, limits))
	return p, exporter.Absent, err
}

// export returns a project as of a commit. The files are valid until the exporter's next export.
func export(ctx context.Context, exporter *revision.Exporter, commit, branch string, p Project) (Project, error) {
	checkout, err := exporter.Take(ctx, commit, branch, treeLimit(p.limits))
	if err != nil {
		return p, exit.AsUsage(err)
	}
	p.files, p.take = exporter.Project(), func(context.Context) (*source.Checkout, error) { return checkout, nil }
	return p, nil
}
