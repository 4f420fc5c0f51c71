package store

import (
	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Nodes returns every node, by name.
func (s *Store) Nodes() ([]*kilnv1.Node, error) {
	return view(s, func(tx *bolt.Tx) ([]*kilnv1.Node, error) { return withPrefix[kilnv1.Node](tx, nodesBucket, nil) })
}
