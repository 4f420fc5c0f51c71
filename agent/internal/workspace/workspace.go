package workspace

import (
	"errors"
	"os"
	"sync/atomic"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// Workspace is the directories of one job. One attempt holds it at a time, and
// calls its methods only while none of the job's processes runs.
type Workspace struct {
	Dirs
	pool    *Pool
	key     string
	closing atomic.Bool

	state *state
	// records are by step. They are large, and so are written only if recordsChanged.
	records        map[string]*reuse.Record
	recordsChanged bool
	// recordsKey encrypts them, unless it is nil.
	recordsKey []byte
	// whyNew is set once this attempt has started from nothing.
	whyNew string
	// saved is true once the state is back on disk.
	saved bool
}

// Key returns the key that the workspace was requested with.
func (w *Workspace) Key() string { return w.key }

// Tree returns the tree that the workspace last held, or zero.
func (w *Workspace) Tree() blob.Digest { return w.state.Tree }

// WhyNew says why this attempt had to start from nothing. It is empty if it did not.
func (w *Workspace) WhyNew() string { return w.whyNew }

// Files returns the source tree with the steps' outputs.
func (w *Workspace) Files() Files { return Files{w.Dirs, w.pool, w.state, w.records} }

// Staged returns the DESTDIR with what is known of its content.
func (w *Workspace) Staged() Staged { return Staged{w.Dirs, &w.state.Install} }

// Record returns a step's record, which the caller must not change.
func (w *Workspace) Record(step string) *reuse.Record {
	if w.records[step] == nil {
		w.records[step] = &reuse.Record{}
	}
	return w.records[step]
}

// EditRecord returns a step's record, for the caller to change.
func (w *Workspace) EditRecord(step string) *reuse.Record {
	w.recordsChanged = true
	return w.Record(step)
}

// Traits returns what earlier runs have revealed about a step, for the caller to read and change.
func (w *Workspace) Traits(step string) *Traits {
	if w.state.Habits[step] == nil {
		w.state.Habits[step] = &Traits{}
	}
	return w.state.Habits[step]
}

// Now returns a time of the file system that is after every change so far.
func (w *Workspace) Now() (int64, error) { return fileSystemNow(w.Dir()) }

func (w *Workspace) open(branch string) error {
	if err := os.MkdirAll(w.Dir(), 0o700); err != nil {
		return err
	}
	err := errors.Join(w.DropManifest(), w.takeState(), disk.RemoveAll(w.Prefix()))
	if last, _ := os.ReadFile(w.Private(branchFile)); err == nil && string(last) != branch { // ext4 flushes a file that is written over.
		err = os.WriteFile(w.Private(branchFile), []byte(branch), 0o600)
	}
	return err
}

// DropManifest says that the workspace is no longer as an attempt left it.
func (w *Workspace) DropManifest() error {
	defer w.pool.released.Notify() // A shell that waits for this workspace need not wait out the build.
	return disk.RemoveAll(w.Private(ManifestFile))
}

// Memo returns the data that SetMemo last saved in any workspace of this key, or nil. A crash may have truncated it.
func (w *Workspace) Memo(name string) []byte {
	data, _ := os.ReadFile(w.memoPath(name))
	return data
}

// SetMemo saves data that survives when the workspace is emptied. It ignores errors, so the data must be optional.
func (w *Workspace) SetMemo(name string, data []byte) {
	if os.WriteFile(w.Private(name), data, 0o600) == nil {
		_ = os.Rename(w.Private(name), w.memoPath(name))
	}
}

func (w *Workspace) memoPath(name string) string { return w.pool.dir + "/" + w.key + "." + name }

// Discard makes the next Update start from an empty workspace.
func (w *Workspace) Discard(reason string) {
	if w.state.Discarded == "" {
		w.state.Discarded = reason
	}
}

// IsDiscarded reports whether the next Update will start from an empty workspace.
func (w *Workspace) IsDiscarded() bool { return w.state.Discarded != "" }

// Empty discards the workspace, and frees its disk space at once.
func (w *Workspace) Empty(reason string) {
	w.Discard(reason)
	_ = errors.Join(w.DropManifest(), w.emptyAll()) // The next build tries again.
}

func (w *Workspace) emptyAll() (err error) {
	for _, name := range append([]string{parkedDir, savedDir, scratchDir}, ContentDirs...) {
		err = errors.Join(err, empty(w.Private(name)))
	}
	return err
}

// MarkClosing says that no more steps will run, so that the next job waits for this workspace and does not make another.
func (w *Workspace) MarkClosing() { w.closing.Store(true) }

// UnmarkClosing undoes MarkClosing.
func (w *Workspace) UnmarkClosing() {
	w.closing.Store(false)
	w.pool.released.Notify()
}

// Release saves the workspace, and hands it back. After an error it is not reused.
func (w *Workspace) Release() error {
	defer w.pool.Drop(w)
	return w.Save()
}
