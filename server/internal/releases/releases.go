// Package releases builds a commit on every target, and publishes all of it, signed, or nothing.
//
// A release under way has one driver, which alone writes its record. Each thing that a driver does may be done
// again, so after a restart it starts over from the record.
package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/catalog"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// scratchDir, in the data directory, is where tarballs are packed.
const scratchDir = "releasing"

// Config is what releases are made with.
type Config struct {
	Farm    *farm.Farm
	Intake  *intake.Intake
	Catalog *catalog.Catalog
	Store   *store.Store
	Content *content.Store
	Log     *zap.Logger
	// DataDir is the coordinator's, and Address is where the coordinator is reached.
	DataDir, Address string
	// RetryPause is the wait after the store has failed to record the end of a release.
	RetryPause time.Duration
}

// Manager makes a coordinator's releases, and hands them out. It is safe for concurrent use.
type Manager struct {
	Config
	trees   *tree.Reader
	changed wake.Signal
	// keyMu is held while the key is read or made.
	keyMu sync.Mutex

	// mu is held from when a name is found free until its record is written.
	mu sync.Mutex
	// drivers has those of the releases under way, by their names. Run has yet to start the waiting ones.
	drivers map[string]*driver
	waiting []*driver
}

// New loads the releases that are under way. They do nothing until Run.
func New(config Config) (*Manager, error) {
	d := &Manager{Config: config, trees: tree.NewReader(config.Content.Blobs), drivers: map[string]*driver{}}
	if _, err := d.key(); err != nil { // Made now, it is in every backup. Builds go on without it.
		d.Log.Error("cannot sign releases", zap.Error(err))
	}
	all, err := d.Store.Releases()
	for _, release := range all {
		if !release.GetState().Ended() {
			d.admit(release)
		}
	}
	return d, cmp.Or(err, disk.RemoveAll(filepath.Join(d.DataDir, scratchDir)))
}

// Get returns one release.
func (d *Manager) Get(name string) (*kilnv1.Release, error) {
	release, err := d.Store.Release(name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refusal.New(refusal.NotFound, "there is no release %.120q; 'kiln release ls' lists them", name)
	}
	return release, err
}

// List returns them all, the newest first, without what is bulky.
func (d *Manager) List() ([]*kilnv1.Release, error) {
	all, err := d.Store.Releases()
	for _, release := range all {
		release.Files, release.Reproductions, release.Overrides, release.DistCommand = nil, nil, nil, ""
	}
	slices.SortFunc(all, func(a, b *kilnv1.Release) int { return cmp.Compare(b.GetBuildId(), a.GetBuildId()) })
	return all, err
}

// Watch sends a release at each change until it has ended.
func (d *Manager) Watch(ctx context.Context, name string, send func(*kilnv1.Release) error) error {
	for sent := (*kilnv1.Release)(nil); ; {
		changed := d.changed.Next()
		release, err := d.Get(name)
		if err == nil && !proto.Equal(release, sent) {
			sent, err = release, send(release)
		}
		if err != nil || release.GetState().Ended() {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Cancel gives a release up, and returns it as it has ended. It may have been published by then.
func (d *Manager) Cancel(ctx context.Context, user, name string) (*kilnv1.Release, error) {
	d.mu.Lock()
	if driver := d.drivers[name]; driver != nil {
		driver.stop(&verdict{kilnv1.State_STATE_CANCELLED, "cancelled by " + user})
	}
	d.mu.Unlock()
	var last *kilnv1.Release
	err := d.Watch(ctx, name, func(release *kilnv1.Release) error { last = release; return nil })
	return last, err
}

// WriteFile writes a file of a published release.
func (d *Manager) WriteFile(w io.Writer, name, file string) error {
	release, err := d.Get(name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(release.GetFiles(), func(f *kilnv1.ReleaseFile) bool { return f.GetName() == file })
	if i < 0 {
		return refusal.New(refusal.NotFound, "the release %s has no file %.120q; 'kiln release show %[1]s' lists them", name, file)
	}
	if err := blob.Copy(w, d.Content.Blobs, blob.Digest(release.GetFiles()[i].GetSha256())); err != nil {
		return fmt.Errorf("reading %s: %w; see 'kiln admin check'", file, err)
	}
	return nil
}

func (d *Manager) save(release *kilnv1.Release) error {
	defer d.changed.Notify()
	return d.Store.PutRelease(release)
}
