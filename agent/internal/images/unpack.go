package images

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/kiln/kiln/agent/internal/layers"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// unpackedLimit stops a small layer that unpacks to fill any disk.
var unpackedLimit = layers.Size{Files: 2_000_000, Bytes: 100 << 30}

// Unpack makes an image's root in a new directory, and returns its size. fetch writes one of the image's layers.
func (c *Cache) Unpack(root string, image *kilnv1.Image, fetch func(w io.Writer, layer int) error) (int64, error) {
	if err := os.Mkdir(root, 0o755); err != nil {
		return 0, err
	}
	unpacker := &layers.Unpacker{Root: root, Limit: unpackedLimit, CheckRoom: c.CheckRoom}
	for i, layer := range image.GetLayers() {
		if err := applyLayer(unpacker, blob.Digest(layer.GetDigest()), func(w io.Writer) error { return fetch(w, i) }); err != nil {
			return 0, fmt.Errorf("layer %d of %d: %w", i+1, len(image.GetLayers()), err)
		}
	}
	return unpacker.Unpacked.Bytes, layers.AddMountPoints(root)
}

// applyLayer unpacks a layer while it arrives, so that it takes no room of its own.
func applyLayer(unpacker *layers.Unpacker, want blob.Digest, fetch func(io.Writer) error) error {
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		hash := sha256.New()
		err := fetch(io.MultiWriter(hash, w))
		if err == nil && blob.Digest(hash.Sum(nil)) != want {
			err = &blob.MismatchError{Digest: want}
		}
		w.CloseWithError(err)
	}()
	err := unpacker.Apply(r)
	if err != nil && !errtype.Is[*layers.InvalidError](err) {
		return err
	}
	// Only its end tells whether a layer has arrived whole, and so whether a fault is the layer's own.
	_, readErr := io.Copy(io.Discard, r)
	return cmp.Or(readErr, err)
}
