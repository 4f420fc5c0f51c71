package job

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/snapshots"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SnapshotName is what the workspace that an attempt has left is found by.
func SnapshotName(ref *kilnv1.AttemptRef) string {
	return fmt.Sprintf("%d-%d-%d-%d", ref.GetBuildId(), ref.GetJob(), ref.GetAttempt(), ref.GetStarted())
}

// saveManifest may fail without a word: then the job has no shell.
func (p *pass) saveManifest() {
	if p.env.Vars == nil {
		return
	}
	m := &snapshots.JobInfo{Env: p.env.Vars, SDKs: sdkIdentities(p.env), Sandboxed: p.env.Node.Sandbox.Enabled(), Installed: p.inspector.Installed,
		InstallFailed: p.inspector.FailedStep().GetName() == recipe.StepInstall}
	assignment := proto.CloneOf(p.env.Assignment)
	assignment.Source = nil
	m.Assignment, _ = proto.Marshal(assignment) // It has arrived in that form.
	_ = snapshots.WriteManifest(p.job.Workspace, SnapshotName(assignment.GetAttempt()), m)
}

func sdkIdentities(env jobenv.Env) map[string]blob.Digest {
	identities := map[string]blob.Digest{}
	for _, view := range env.SDKs {
		identities[view.GetName()] = view.Identity
	}
	return identities
}
