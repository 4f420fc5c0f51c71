package cli

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/view"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// probe builds a candidate. It cancels the build if ctx ends first.
func (h *hunt) probe(ctx context.Context, c revision.Candidate) (bisect.Verdict, error) {
	build, err := h.start(ctx, c)
	if err != nil {
		return bisect.Skip, err
	}
	id := build.GetId()
	if build, err = h.farm.Follow(ctx, &kilnv1.WatchBuildRequest{Id: id}, func(*kilnv1.WatchBuildResponse) {}); err != nil {
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = h.farm.Cancel(lasting, id) // Else it only runs in vain.
		return bisect.Skip, err
	}
	verdict := h.failure.Judge(build)
	probe := view.Probe{Commit: cmp.Or(c.Pinned, c.Commit), Submodule: c.Submodule, Build: view.ID(id), Verdict: verdict.String()}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probes = append(h.probes, probe)
	view.ProbeLine(h.status, probe, build)
	return verdict, nil
}

func (h *hunt) start(ctx context.Context, c revision.Candidate) (*kilnv1.Build, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	h.exporter.Pins = c.Pins()
	// An export that is cut off starts from nothing the next time.
	checkout, err := h.exporter.Take(context.WithoutCancel(ctx), c.Commit, "", treeLimit(h.project.limits))
	if err != nil {
		return nil, usageError{err}
	}
	build, err := h.farm.Submit(ctx, h.farm.OfferBuild, proto.CloneOf(h.request), checkout, func(client.Upload) {})
	if err == nil {
		_ = checkout.Remember() // Without it, the next one only reads more.
		go h.farm.OfferToSendHistory(ctx, build.GetId(), h.between(packerOf(checkout, h.project.limits)))
	}
	return build, err
}

// between has a packer work between two exports, since each rewrites the tags that it reads.
func (h *hunt) between(pack client.Packer) client.Packer {
	return func(ctx context.Context, wanted []*kilnv1.Repository) (*tree.Snapshot, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		return pack(ctx, wanted)
	}
}
