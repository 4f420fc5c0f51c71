package store

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func secretKey(owner, name string) []byte { return []byte(owner + "\x00" + name) }

// Secret returns one of an owner's secrets, or ErrNotFound.
func (s *Store) Secret(owner, name string) (*kilnv1.SecretRecord, error) {
	return view(s, func(tx *bolt.Tx) (*kilnv1.SecretRecord, error) {
		return get[kilnv1.SecretRecord](tx, secretsBucket, secretKey(owner, name))
	})
}

// Secrets returns an owner's secrets, by name.
func (s *Store) Secrets(owner string) ([]*kilnv1.SecretRecord, error) {
	return view(s, func(tx *bolt.Tx) ([]*kilnv1.SecretRecord, error) {
		return withPrefix[kilnv1.SecretRecord](tx, secretsBucket, secretKey(owner, ""))
	})
}

// SaveSecret adds or replaces a secret.
func (s *Store) SaveSecret(record *kilnv1.SecretRecord) error {
	key := secretKey(record.GetSecret().GetOwner(), record.GetSecret().GetName())
	return s.db.Update(func(tx *bolt.Tx) error { return put(tx, secretsBucket, key, record) })
}

// RemoveSecret forgets a secret.
func (s *Store) RemoveSecret(owner, name string) error {
	return s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(secretsBucket).Delete(secretKey(owner, name)) })
}

func removeSecrets(tx *bolt.Tx, owner string) error {
	records, err := withPrefix[kilnv1.SecretRecord](tx, secretsBucket, secretKey(owner, ""))
	for _, record := range records {
		err = errors.Join(err, tx.Bucket(secretsBucket).Delete(secretKey(owner, record.GetSecret().GetName())))
	}
	return err
}
