package workspace

import (
	"bufio"
	"encoding/gob"
	"errors"
	"os"

	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// stateVersion changes with the meaning of the state or the records, and so discards what other versions of kiln kept.
const stateVersion = 4

const stateFile, recordsFile = "state", "records"

// state is what is known of a workspace's content. It is on disk only while no attempt holds the workspace.
// So after a crash the workspace has no state, and is not reused.
type state struct {
	Version int
	Boot    string
	// Discarded says why the next build must start from nothing.
	Discarded string

	// Key is the key of the workspace in which Tree was built. In a new copy of a seed, it is the seed's key.
	Key  string
	Tree blob.Digest
	// DeliveredAt is the modification time of the tree's files, whenever they arrive.
	// Edited ranks the edited files, which get slightly later times.
	DeliveredAt int64
	Edited      map[string]int
	// Permissions are those of a new directory.
	Permissions uint32
	Git         gitdir.State

	// Shown has everything on disk that differs from the source tree.
	Shown reuse.Outputs
	// Since is a time before the last step started, and Unscanned is true while what that step wrote is yet to be found.
	Since     int64
	Unscanned bool
	// Parked and Saved have the names of the files in those directories.
	Parked, Saved map[blob.Digest]bool

	Install install
	// Habits has the traits of each step. gob matches fields by name, so renaming it would lose what is saved.
	Habits map[string]*Traits
}

// Traits are what earlier runs have revealed about a step.
type Traits struct {
	// Untraceable says why it must run untraced.
	Untraceable string
	// UsesOutputs is true for a setup that writes to the workspace, or looks where later steps do.
	UsesOutputs bool
}

func newState(boot string) *state {
	return &state{Version: stateVersion, Boot: boot, Shown: reuse.Outputs{},
		Parked: map[blob.Digest]bool{}, Saved: map[blob.Digest]bool{}, Habits: map[string]*Traits{}}
}

func (w *Workspace) statePath() string { return w.Private(stateFile) }

// takeState reads the state and removes it from the disk.
func (w *Workspace) takeState() error {
	w.state, w.records = newState(""), map[string]*reuse.Record{}
	switch err := decodeFile(w.statePath(), w.state); {
	case disk.IsAbsent(err) && !disk.Exists(w.Source()):
		w.Discard("this node has no earlier build to start from")
		return nil
	case disk.IsAbsent(err):
		w.Discard("the last build here did not end in order")
		return nil
	case err != nil, w.state.Version != stateVersion, w.readRecords() != nil:
		reason := "another version of kiln made the kept workspace"
		if w.recordsKey != nil && w.state.Version == stateVersion {
			reason = "a secret has changed"
		}
		w.state = newState("")
		w.Discard(reason)
	case w.state.Boot != w.pool.boot:
		w.Discard("the node was restarted")
	}
	return os.Remove(w.statePath())
}

// Save writes the workspace's state to disk. Nothing in the workspace may change afterwards.
func (w *Workspace) Save() error {
	if w.saved {
		return nil
	}
	if files := w.Files(); !w.IsDiscarded() && w.state.Unscanned && files.Scan(false) != nil {
		w.Discard("a step left files that cannot be read")
	}
	var err error
	if w.recordsChanged {
		err = errors.Join(w.Files().prune(), w.writeRecords())
	}
	if err == nil {
		err = encodeFile(w.statePath(), w.state) // One that is cut short does not decode, and so counts as none.
	}
	w.saved = err == nil
	return err
}

func decodeFile[T any](path string, into *T) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return gob.NewDecoder(bufio.NewReader(file)).Decode(into)
}

func encodeFile[T any](path string, value T) error {
	_ = os.Remove(path) // ext4 flushes a file that is written over.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(value), file.Close())
}
