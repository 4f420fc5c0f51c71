package job

import (
	"context"
	"io"

	"github.com/kiln/kiln/agent/internal/autogen"
	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/images"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/nodefiles"
	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Node is what all jobs on a node share.
type Node struct {
	jobenv.Node
	Disk    resources.Disk
	Blobs   *blob.Store
	Tracing tracer.Method
	Digests *nodefiles.Digests
	Ccaches *ccache.Caches
	Images  *images.Cache
	// Rules are the diagnosis rules, or nil for only the built-in ones.
	Rules   *diagnose.Rules
	Devices *DeviceLocks
	// Program returns the path of a copy of the agent's program, which a run needs as kiln-rsh.
	Program func() (string, error)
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
	// PrepareImage reports on the last task for the job's image, if any, and returns the next.
	PrepareImage(ctx context.Context, report *kilnv1.PrepareImageRequest) (*kilnv1.PrepareImageResponse, error)
	FetchLayer(ctx context.Context, w io.Writer, image []byte, layer int) error
	UploadLayer(ctx context.Context, from blob.Source, layer blob.Digest) error
	autogen.Farm
}
