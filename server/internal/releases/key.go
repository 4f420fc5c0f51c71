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
func (m *Manager) PublicKey() (attest.PublicKey, error) {
	key, err := m.key()
	if err != nil {
		return nil, err
	}
	return key.PublicKey(), nil
}

// key returns the signing key, and creates it on first use. It never replaces a lost key, because users already trust that one.
func (m *Manager) key() (attest.PrivateKey, error) {
	m.keyMu.Lock()
	defer m.keyMu.Unlock()
	path := filepath.Join(m.DataDir, store.ReleaseKeyFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m.firstKey(path)
	} else if err != nil {
		return nil, err
	}
	key, err := attest.ParsePrivateKey(text)
	if err != nil {
		return nil, refusal.New(refusal.Unfit, "the coordinator's %s: %v; its admin can restore it from a backup", store.ReleaseKeyFile, err)
	}
	return key, nil
}

func (m *Manager) firstKey(path string) (attest.PrivateKey, error) {
	all, err := m.Store.Releases()
	if err != nil {
		return nil, err
	} else if slices.ContainsFunc(all, (*kilnv1.Release).Published) {
		return nil, refusal.New(refusal.Unfit, "the coordinator has lost %s, which signed its releases; its admin can restore that from a backup", store.ReleaseKeyFile)
	}
	key := attest.NewPrivateKey()
	return key, disk.Publish(path, key.PEM(), 0o600)
}
