package snapshots

import (
	"bytes"
	"encoding/gob"
	"os"

	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/blob"
)

// manifest says which attempt last used a directory. It is removed when another attempt begins.
type manifest struct {
	Attempt string
	// Origin is the workspace in which the attempt ran.
	Origin string
	// Job is nil in a manifest of an earlier release.
	Job *JobInfo
	// CopiedAt is when the snapshot was taken. A file of Origin with a later ctime may differ from the snapshot's.
	CopiedAt int64
}

// JobInfo is what a shell needs to know of a job, beside its files.
type JobInfo struct {
	// Assignment is the job's kilnv1.Assignment as it was sent, but without its source.
	Assignment []byte
	// Image is an encoded kilnv1.PrepareImageResponse, or empty.
	Image []byte
	Env   map[string]string
	// SDKs has the identity of each SDK, by name.
	SDKs      map[string]blob.Digest
	Sandboxed bool
	// Installed says that the stage holds the job's install, and InstallFailed that it holds a part of it.
	Installed, InstallFailed bool
}

// WriteManifest records which attempt is ending in a workspace, so that a shell can find it.
func WriteManifest(w *workspace.Workspace, attempt string, job *JobInfo) error {
	return manifest{Attempt: attempt, Origin: w.Dir(), Job: job}.write(w.Dir())
}

func (m manifest) write(dir string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(m); err != nil {
		return err
	}
	return os.WriteFile(dir+"/"+workspace.ManifestFile, data.Bytes(), 0o600)
}

// readManifest returns the zero manifest for a directory that has none.
func readManifest(dir string) (m manifest) {
	data, _ := os.ReadFile(dir + "/" + workspace.ManifestFile)
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&m) != nil {
		return manifest{}
	}
	return m
}
