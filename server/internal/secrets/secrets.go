// Package secrets keeps the values that only their owners' jobs get. They are encrypted in the store, with a key that lies beside it.
package secrets

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// KeyFile is the file of the data directory that encrypts the values.
const KeyFile = "secrets.key"

// Vault is safe for concurrent use.
type Vault struct {
	store  *store.Store
	cipher cipher.AEAD
}

// Open creates the key if there is none. After a lost key, each secret must be set again.
func Open(records *store.Store, dataDir string) (*Vault, error) {
	const keyBytes = 32
	path := filepath.Join(dataDir, KeyFile)
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = make([]byte, keyBytes)
		_, _ = rand.Read(key) // It never fails.
		err = disk.Publish(path, key, 0o600)
	}
	if err != nil {
		return nil, err
	} else if len(key) != keyBytes {
		return nil, fmt.Errorf("%s is damaged; restore it from a backup, or remove it and set each secret again", path)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	return &Vault{records, gcm}, err
}

// labelOf is authenticated with the value, so that a record is of no use under another owner or name.
func labelOf(owner, name string) []byte { return []byte(owner + "\x00" + name) }

// Set adds or replaces a secret.
func (v *Vault) Set(owner, name, value, setBy string) (*kilnv1.Secret, error) {
	if err := checkValue(value); err != nil {
		return nil, err
	} else if err := recipe.CheckSecretName(name); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	const most = 256
	others, err := v.List(owner)
	if _, lookupErr := v.store.Secret(owner, name); err == nil && len(others) >= most && lookupErr != nil {
		err = refusal.New(refusal.Invalid, "%s is at the limit of %d secrets; remove one", owner, most)
	}
	if err != nil {
		return nil, err
	}
	secret := &kilnv1.Secret{Owner: owner, Name: name, SetBy: setBy, SetAt: timestamppb.Now()}
	return secret, v.store.SaveSecret(&kilnv1.SecretRecord{Secret: secret, Sealed: v.cipher.Seal(nil, nil, []byte(value), labelOf(owner, name))})
}

func checkValue(value string) error {
	const shortest = 4
	switch {
	case len(strings.TrimSpace(value)) < shortest:
		return refusal.New(refusal.Invalid, "a secret has at least %d characters, since a shorter one cannot be masked in a log; put it under env instead", shortest)
	case len(value) > kilnv1.MaxSecretBytes:
		return refusal.New(refusal.Invalid, "the secret is past the limit of %s", humanize.IBytes(kilnv1.MaxSecretBytes))
	case strings.ContainsRune(value, 0):
		return refusal.New(refusal.Invalid, "a variable cannot hold a NUL; encode the secret with base64")
	}
	return nil
}

// List returns an owner's secrets, by name.
func (v *Vault) List(owner string) (secrets []*kilnv1.Secret, _ error) {
	records, err := v.store.Secrets(owner)
	for _, record := range records {
		secrets = append(secrets, record.GetSecret())
	}
	return secrets, err
}

// Remove deletes a secret. Running jobs keep it.
func (v *Vault) Remove(owner, name string) error {
	if _, err := v.store.Secret(owner, name); errors.Is(err, store.ErrNotFound) {
		return refusal.New(refusal.NotFound, "%s has no secret %.80q; 'kiln secret ls' lists them", owner, name)
	}
	return v.store.RemoveSecret(owner, name)
}

// Values returns an owner's secrets of these names, or refuses if one is missing.
func (v *Vault) Values(owner string, names []string) (values []*kilnv1.Variable, _ error) {
	for _, name := range names {
		command := "kiln secret set " + name
		if guard, isGuard := kilnv1.GuardOfOwner(owner); isGuard {
			command += " --guard " + guard
		}
		record, err := v.store.Secret(owner, name)
		if errors.Is(err, store.ErrNotFound) {
			return nil, refusal.New(refusal.Unfit, "the recipe needs the secret %s, which %s does not have; run '%s'", name, owner, command)
		} else if err != nil {
			return nil, err
		}
		value, err := v.cipher.Open(nil, nil, record.GetSealed(), labelOf(owner, name))
		if err != nil {
			return nil, refusal.New(refusal.Unfit, "the secret %s was stored with another %s than the coordinator has now; run '%s' again", name, KeyFile, command)
		}
		values = append(values, &kilnv1.Variable{Name: name, Value: string(value)})
	}
	return values, nil
}
