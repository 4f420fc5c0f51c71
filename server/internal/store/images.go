package store

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Images returns every image.
func (s *Store) Images() ([]*kilnv1.Image, error) {
	return view(s, func(tx *bolt.Tx) ([]*kilnv1.Image, error) {
		if tx.Bucket(imagesBucket) == nil { // A check reads older formats too.
			return nil, nil
		}
		return withPrefix[kilnv1.Image](tx, imagesBucket, nil)
	})
}

// SaveImage adds or replaces an image.
func (s *Store) SaveImage(image *kilnv1.Image) error {
	return s.db.Update(func(tx *bolt.Tx) error { return put(tx, imagesBucket, image.GetId(), image) })
}

// RemoveImages forgets images. Their blobs stay until the next sweep.
func (s *Store) RemoveImages(images []*kilnv1.Image) error {
	return s.db.Update(func(tx *bolt.Tx) (err error) {
		for _, image := range images {
			err = errors.Join(err, tx.Bucket(imagesBucket).Delete(image.GetId()))
		}
		return err
	})
}
