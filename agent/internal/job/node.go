package job

import (
	"context"

	"github.com/kiln/kiln/agent/internal/autogen"
	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/nodefiles"
	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/cas/blob"
)

// Node is what all jobs on a node share.
type Node struct {
	jobenv.Node
	Disk    resources.Disk
	Blobs   *blob.Store
	Tracing tracer.Method
	Digests *nodefiles.Digests
	// Ccaches is nil on a node that has no ccache.
	Ccaches *ccache.Caches
	// Rules are the diagnosis rules, or nil for only the built-in ones.
	Rules   *diagnose.Rules
	Devices *DeviceLocks
}

// Farm is what a job needs of the coordinator.
type Farm interface {
	// FetchSource downloads the blobs of the job's tree, except those that the given trees have.
	FetchSource(ctx context.Context, have ...blob.Digest) error
	// FetchHistory requests the git history of the job's source, downloads its blobs, and returns it in the form of kilnv1.Source.
	// If nobody can send it, the error is a *PermanentError.
	FetchHistory(ctx context.Context) ([]byte, error)
	// FetchUse gets the blobs of one of the job's uses.
	FetchUse(ctx context.Context, name string) error
	autogen.Farm
}
