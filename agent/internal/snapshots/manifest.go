package snapshots

import (
	"bytes"
	"encoding/gob"
	"os"

	"github.com/kiln/kiln/agent/internal/workspace"
)

// manifest says which attempt left a directory as it is. It lies there until another attempt begins.
type manifest struct {
	Attempt string
	// Origin is the workspace in which the attempt ran.
	Origin string
	// Details are the job's own.
	Details []byte
	// CopiedAt is the time of a copy that was set aside: a file of Origin with a later ctime may differ from it.
	CopiedAt int64
}

// Describe lets shells find the workspace by the attempt that is ending in it, and gives them details.
func Describe(w *workspace.Workspace, attempt string, details []byte) error {
	return manifest{Attempt: attempt, Origin: w.Dir(), Details: details}.write(w.Dir())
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
