package guard

import (
	"context"
	"errors"
	"strings"

	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// PackHistory packs the git history of a guard's build from its mirror. It checks the commit out anew,
// since the directory that the build was made from has moved on.
func (gs *Guards) PackHistory(ctx context.Context, build *kilnv1.Build, source *kilnv1.Source) (*tree.Snapshot, error) {
	g, err := gs.find(build.GetGuard())
	if err != nil {
		return nil, err
	}
	g.packing.Lock()
	defer g.packing.Unlock()
	locator := g.mirror.Locator()
	if !kilnv1.IsGuardOwner(build.GetOwner()) {
		locator = g.mirror.RestrictedLocator(g.branchHeads())
	}
	exporter := g.exporter("history", locator)
	exporter.Pins = map[string]string{} // A bisection builds a commit with other commits of its submodules.
	for _, repository := range source.GetRepositories() {
		exporter.Pins[string(repository.GetPath())] = repository.GetCommit()
	}
	if err := g.mirror.Need(ctx, build.GetCommit()); err != nil {
		return nil, err
	}
	checkout, err := exporter.Take(ctx, build.GetCommit(), "", g.Content.Limit())
	if err != nil {
		return nil, err
	} else if pathsOf(checkout.Repositories) != pathsOf(source.GetRepositories()) {
		return nil, errors.New("the commit's submodules are no longer those of the build")
	}
	_ = checkout.Remember() // Without it, the next one only reads more.
	return checkout.PackHistory(ctx, g.Content.Limit())
}

func pathsOf(repositories []*kilnv1.Repository) string {
	var paths strings.Builder
	for _, repository := range repositories {
		paths.Write(repository.GetPath())
		paths.WriteByte(0)
	}
	return paths.String()
}
