// Package imagefile reads container images from a user's disk, in the form that the coordinator keeps them.
package imagefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/image"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// File is an open .sif file or OCI archive. It is a blob.Source.
type File struct {
	// IDs has the id of each image in the file. There is one for each architecture.
	IDs [][]byte
	// Bytes is the size of the largest image's layers.
	Bytes int64

	file  *os.File
	blobs map[blob.Digest]content
}

type content struct {
	size int64
	open func() io.ReadCloser
}

// Open reads a file's list of images. cacheDir keeps what is slow to find out. Its errors complete the sentence "the image ...".
func Open(ctx context.Context, path, cacheDir string) (_ *File, err error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("does not exist")
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("is not a file; pack a directory with 'apptainer build' or 'skopeo copy oci:DIR oci-archive:FILE'")
	}
	f := &File{blobs: map[blob.Digest]content{}}
	if f.file, err = os.Open(path); err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	if isSIF(f.file) {
		err = f.readSIF(ctx, cacheDir)
	} else {
		err = f.readArchive()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close closes the file.
func (f *File) Close() { _ = f.file.Close() }

// Blobs returns the blobs of all the images.
func (f *File) Blobs() []blob.Digest { return slices.Collect(maps.Keys(f.blobs)) }

// Size returns the size of one of the blobs.
func (f *File) Size(d blob.Digest) int64 { return f.blobs[d].size }

// Open implements blob.Source.
func (f *File) Open(d blob.Digest) (io.ReadCloser, int64, error) {
	found, has := f.blobs[d]
	if !has {
		return nil, 0, fs.ErrNotExist
	}
	return found.open(), found.size, nil
}

// addImage adds an image whose layers are among the blobs.
func (f *File) addImage(config []byte, layers []*kilnv1.Layer) error {
	if _, err := image.ParseConfig(config); err != nil {
		return err
	}
	f.IDs = append(f.IDs, f.addBlob(image.Dir(f.addBlob(config), layers).Encode()).GetDigest())
	f.Bytes = max(f.Bytes, (&kilnv1.Image{Layers: layers}).Size())
	return nil
}

func (f *File) addBlob(data []byte) *kilnv1.Layer {
	digest := blob.Sum(data)
	f.blobs[digest] = content{int64(len(data)), func() io.ReadCloser { return io.NopCloser(bytes.NewReader(data)) }}
	return &kilnv1.Layer{Digest: digest[:], Size: int64(len(data))}
}
