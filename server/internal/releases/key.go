package releases

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// PublicKey returns the key that verifies what is published from now on.
func (d *Manager) PublicKey() (attest.PublicKey, error) {
	key, err := d.key()
	if err != nil {
		return nil, err
	}
	return key.PublicKey(), nil
}

// key makes the first one. It never replaces a lost one, which users have come to trust.
func (d *Manager) key() (attest.PrivateKey, error) {
	d.keyMu.Lock()
	defer d.keyMu.Unlock()
	path := filepath.Join(d.DataDir, store.ReleaseKeyFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d.firstKey(path)
	} else if err != nil {
		return nil, err
	}
	key, err := attest.ParsePrivateKey(text)
	if err != nil {
		return nil, refusal.New(refusal.Unfit, "the coordinator's %s: %v; its admin can restore it from a backup", store.ReleaseKeyFile, err)
	}
	return key, nil
}

func (d *Manager) firstKey(path string) (attest.PrivateKey, error) {
	all, err := d.Store.Releases()
	if err != nil {
		return nil, err
	} else if slices.ContainsFunc(all, (*kilnv1.Release).Published) {
		return nil, refusal.New(refusal.Unfit, "the coordinator has lost %s, which signed its releases; its admin can restore that from a backup", store.ReleaseKeyFile)
	}
	key := attest.NewPrivateKey()
	return key, disk.Publish(path, key.PEM(), 0o600)
}
