package blob

import (
	"errors"
	"io"
)

// Put copies the blobs that the store lacks from a source, and checks each against its digest.
func (s *Store) Put(from Source, digests []Digest) error {
	var batch []incoming
	for _, d := range s.Missing(digests) {
		content, size, err := from.Open(d)
		if err != nil {
			return errors.Join(err, s.publish(batch))
		}
		path, err := s.writeIncoming(header{d, size}, content)
		_ = content.Close() // It was only read.
		if err != nil {
			return errors.Join(err, s.publish(batch))
		}
		batch = append(batch, incoming{d, path})
	}
	return s.publish(batch)
}

// Add stores one blob, and checks it against its digest.
func (s *Store) Add(d Digest, size int64, content io.Reader) error {
	path, err := s.writeIncoming(header{d, size}, content)
	if err != nil {
		return err
	}
	return s.publish([]incoming{{d, path}})
}
