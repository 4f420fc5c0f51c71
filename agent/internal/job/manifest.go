package job

import (
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/snapshots"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SnapshotName returns the name by which a shell finds the workspace that an attempt left.
func SnapshotName(ref *kilnv1.AttemptRef) string {
	return fmt.Sprintf("%d-%d-%d-%d", ref.GetBuildId(), ref.GetJob(), ref.GetAttempt(), ref.GetStarted())
}

// saveManifest records what a shell needs. It ignores errors, which only mean that no shell can be opened in this job.
func (p *pass) saveManifest() {
	if p.env.Vars == nil {
		return
	}
	m := &snapshots.JobInfo{Env: p.withTestVariables(p.env.Vars), SDKs: sdkIdentities(p.env), Sandboxed: p.env.Node.Sandbox.Enabled(), Installed: p.inspector.Installed,
		InstallFailed: p.inspector.FailedStep().GetName() == recipe.StepInstall}
	m.Image, _ = proto.Marshal(p.image) // It has arrived in that form.
	assignment := proto.CloneOf(p.env.Assignment)
	assignment.Source, assignment.Secrets = nil, nil
	maps.DeleteFunc(m.Env, func(_, value string) bool { return p.job.Spool.Mask.Reveals(value) }) // setup may have copied one.
	m.Assignment, _ = proto.Marshal(assignment)
	_ = snapshots.WriteManifest(p.job.Workspace, SnapshotName(assignment.GetAttempt()), m)
}

func sdkIdentities(env jobenv.Env) map[string]blob.Digest {
	identities := map[string]blob.Digest{}
	for _, view := range env.SDKs {
		identities[view.GetName()] = view.Identity
	}
	return identities
}
