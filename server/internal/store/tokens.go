package store

import (
	"crypto/sha256"
	"errors"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Tokens are tokens by the hashes of their secrets.
type Tokens map[[sha256.Size]byte]*kilnv1.Token

// Tokens returns every token.
func (s *Store) Tokens() (Tokens, error) {
	return view(s, func(tx *bolt.Tx) (Tokens, error) {
		tokens := Tokens{}
		return tokens, tx.Bucket(tokensBucket).ForEach(func(hash, data []byte) (err error) {
			tokens[[sha256.Size]byte(hash)], err = decode[kilnv1.Token](data)
			return err
		})
	})
}

// SaveTokens adds or replaces tokens, and removes those that are nil; all or none.
func (s *Store) SaveTokens(changes Tokens) error {
	return s.db.Update(func(tx *bolt.Tx) (err error) {
		for hash, token := range changes {
			if token == nil {
				err = errors.Join(err, removeToken(tx, hash[:]))
			} else {
				err = errors.Join(err, put(tx, tokensBucket, hash[:], token))
			}
		}
		return err
	})
}

// removeToken remembers a node's own credential, which its agent would otherwise bring back with an agent token. A pool's nodes never return.
func removeToken(tx *bolt.Tx, hash []byte) error {
	if token, _ := get[kilnv1.Token](tx, tokensBucket, hash); token.GetNode() != "" && token.GetTicket() == nil {
		if err := tx.Bucket(revokedBucket).Put(hash, []byte{1}); err != nil {
			return err
		}
	}
	return tx.Bucket(tokensBucket).Delete(hash)
}

// WasRevoked reports whether a node's credential had this secret, and was revoked or replaced.
func (s *Store) WasRevoked(hash [sha256.Size]byte) (bool, error) {
	return view(s, func(tx *bolt.Tx) (bool, error) { return tx.Bucket(revokedBucket).Get(hash[:]) != nil, nil })
}
