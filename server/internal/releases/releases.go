// Package releases builds a commit on every target, and publishes all of it, signed, or nothing.
//
// Each release in progress has one driver, and only the driver writes the release's record. Every step of a driver can be
// repeated, so after a restart it starts over from the record.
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

// Config holds a Manager's dependencies and settings.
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
	// drivers holds the drivers of the releases in progress, by release name. waiting holds those that Run has not started yet.
	drivers map[string]*driver
	waiting []*driver
}

// New loads the releases that are under way. They do nothing until Run.
func New(config Config) (*Manager, error) {
	m := &Manager{Config: config, trees: tree.NewReader(config.Content.Blobs), drivers: map[string]*driver{}}
	if _, err := m.key(); err != nil { // Made now, it is in every backup. Builds go on without it.
		m.Log.Error("cannot sign releases", zap.Error(err))
	}
	all, err := m.Store.Releases()
	for _, release := range all {
		if !release.GetState().Ended() {
			m.admit(release)
		}
	}
	return m, cmp.Or(err, disk.RemoveAll(filepath.Join(m.DataDir, scratchDir)))
}

// Get returns one release.
func (m *Manager) Get(name string) (*kilnv1.Release, error) {
	release, err := m.Store.Release(name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refusal.New(refusal.NotFound, "there is no release %.120q; 'kiln release ls' lists them", name)
	}
	return release, err
}

// List returns all releases, the newest first, without their large fields.
func (m *Manager) List() ([]*kilnv1.Release, error) {
	all, err := m.Store.Releases()
	for _, release := range all {
		release.Files, release.Reproductions, release.Overrides, release.DistCommand = nil, nil, nil, ""
	}
	slices.SortFunc(all, func(a, b *kilnv1.Release) int { return cmp.Compare(b.GetBuildId(), a.GetBuildId()) })
	return all, err
}

// Watch sends a release at each change until it has ended.
func (m *Manager) Watch(ctx context.Context, name string, send func(*kilnv1.Release) error) error {
	for sent := (*kilnv1.Release)(nil); ; {
		changed := m.changed.Next()
		release, err := m.Get(name)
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

// Cancel stops a release and returns its final record. The release may have been published before it could be stopped.
func (m *Manager) Cancel(ctx context.Context, user, name string) (*kilnv1.Release, error) {
	m.mu.Lock()
	if driver := m.drivers[name]; driver != nil {
		driver.stop(&verdict{kilnv1.State_STATE_CANCELLED, "cancelled by " + user})
	}
	m.mu.Unlock()
	var last *kilnv1.Release
	err := m.Watch(ctx, name, func(release *kilnv1.Release) error { last = release; return nil })
	return last, err
}

// WriteFile writes a file of a published release.
func (m *Manager) WriteFile(w io.Writer, name, file string) error {
	release, err := m.Get(name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(release.GetFiles(), func(f *kilnv1.ReleaseFile) bool { return f.GetName() == file })
	if i < 0 {
		return refusal.New(refusal.NotFound, "the release %s has no file %.120q; 'kiln release show %[1]s' lists them", name, file)
	}
	if err := blob.Copy(w, m.Content.Blobs, blob.Digest(release.GetFiles()[i].GetSha256())); err != nil {
		return fmt.Errorf("reading %s: %w; see 'kiln admin check'", file, err)
	}
	return nil
}

func (m *Manager) save(release *kilnv1.Release) error {
	defer m.changed.Notify()
	return m.Store.PutRelease(release)
}
