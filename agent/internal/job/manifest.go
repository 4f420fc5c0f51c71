package job

import (
	"bytes"
	"encoding/gob"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/snapshots"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// manifest is what a shell needs of a job, beside its files.
type manifest struct {
	// Assignment is encoded, and lacks its source.
	Assignment []byte
	Env        jobenv.Variables
	// SDKs has the identity of each, by name.
	SDKs      map[string]blob.Digest
	Sandboxed bool
	// Installed says that the stage holds the job's install, and InstallFailed that it holds a part of that.
	Installed, InstallFailed bool
}

// SnapshotName is what the workspace that an attempt has left is found by.
func SnapshotName(ref *kilnv1.AttemptRef) string {
	return fmt.Sprintf("%d-%d-%d-%d", ref.GetBuildId(), ref.GetJob(), ref.GetAttempt(), ref.GetStarted())
}

// saveManifest may fail without a word: then the job has no shell.
func (p *pass) saveManifest() {
	if p.env.Vars == nil {
		return
	}
	m := manifest{Env: p.env.Vars, SDKs: sdkIdentities(p.env), Sandboxed: p.env.Node.Sandbox.Enabled(), Installed: p.inspector.Installed,
		InstallFailed: p.inspector.FailedStep().GetName() == recipe.StepInstall}
	assignment := proto.CloneOf(p.env.Assignment)
	assignment.Source = nil
	m.Assignment, _ = proto.Marshal(assignment) // It has arrived in that form.
	var details bytes.Buffer
	if gob.NewEncoder(&details).Encode(m) == nil {
		_ = snapshots.Describe(p.job.Workspace, SnapshotName(assignment.GetAttempt()), details.Bytes())
	}
}

func sdkIdentities(env jobenv.Env) map[string]blob.Digest {
	identities := map[string]blob.Digest{}
	for _, view := range env.SDKs {
		identities[view.GetName()] = view.Identity
	}
	return identities
}

func decodeManifest(details []byte) (m manifest, assignment *kilnv1.Assignment, err error) {
	assignment = &kilnv1.Assignment{}
	if err = gob.NewDecoder(bytes.NewReader(details)).Decode(&m); err == nil {
		err = proto.Unmarshal(m.Assignment, assignment)
	}
	return m, assignment, err
}
