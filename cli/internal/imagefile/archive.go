package imagefile

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/image"
)

// archive has the files of an OCI archive, by their names.
type archive map[string]*io.SectionReader

// readArchive reads no layer, since the manifests have the layers' digests.
func (f *File) readArchive() error {
	files, err := listArchive(f.file)
	switch {
	case len(files) == 0:
		return errors.New("is neither a .sif file nor an OCI archive; if it is compressed, decompress it")
	case err != nil:
		return errors.New("is cut off or damaged; copy it again")
	case files["index.json"] == nil && files["manifest.json"] != nil:
		return errors.New("is in Docker's old format; convert it with 'skopeo copy docker-archive:FILE oci-archive:NEW.tar'")
	case files["index.json"] == nil:
		return errors.New("is a tar archive with no index.json, and so no OCI archive; make one with 'podman save --format oci-archive'")
	}
	manifests, err := files.manifests()
	for i := 0; i < len(manifests) && err == nil; i++ {
		err = f.addManifest(files, manifests[i])
	}
	return err
}

func listArchive(file *os.File) (archive, error) {
	files := archive{}
	for reader := tar.NewReader(file); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return files, err
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return files, err
		}
		files[path.Clean(header.Name)] = io.NewSectionReader(file, offset, header.Size)
	}
}

func blobName(digest v1.Hash) string { return path.Join("blobs", digest.Algorithm, digest.Hex) }

// read returns a manifest or a configuration. It checks a blob against the digest in its name.
func (a archive) read(name string) ([]byte, error) {
	file, invalid := a[name], fmt.Errorf("has no valid %.100s; save it again", name)
	if file == nil || file.Size() > image.MaxConfigBytes {
		return nil, invalid
	}
	text, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
	if digest, isBlob := strings.CutPrefix(name, "blobs/sha256/"); err == nil && isBlob && digest != blob.Sum(text).String() {
		return nil, invalid
	}
	return text, err
}

func (a archive) index(name string) (*v1.IndexManifest, error) {
	text, err := a.read(name)
	if err != nil {
		return nil, err
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("has no valid %.100s; save it again", name)
	}
	return index, nil
}

// manifests returns one manifest for each architecture.
func (a archive) manifests() ([]v1.Hash, error) {
	index, err := a.index("index.json")
	if err != nil {
		return nil, err
	}
	listed, distinct := index.Manifests, map[v1.Hash]bool{}
	for _, described := range listed { // An image with several tags is listed once for each.
		distinct[described.Digest] = true
	}
	switch {
	case len(distinct) > 1 && len(image.ByArch(index)) == len(distinct): // The archive's own index lists the architectures.
	case len(distinct) != 1:
		return nil, fmt.Errorf("holds %d images; save only the one to build in", len(distinct))
	case !listed[0].MediaType.IsIndex():
		return []v1.Hash{listed[0].Digest}, nil
	default:
		if index, err = a.index(blobName(listed[0].Digest)); err != nil {
			return nil, err
		}
	}
	byArch := image.ByArch(index)
	var present []v1.Hash
	for _, arch := range slices.Sorted(maps.Keys(byArch)) {
		if a[blobName(byArch[arch])] != nil { // Docker saves the whole index, but only the architectures that it has pulled.
			present = append(present, byArch[arch])
		}
	}
	if len(present) == 0 {
		return nil, errors.New("has nothing for Linux on x86_64, ppc64le or aarch64")
	}
	return present, nil
}

func (f *File) addManifest(files archive, digest v1.Hash) error {
	text, err := files.read(blobName(digest))
	if err != nil {
		return err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(text))
	if err != nil {
		return errors.New("has no valid manifest; save it again")
	}
	_, layers, err := image.Blobs(manifest)
	if err != nil {
		return err
	}
	for i, layer := range layers {
		file := files[blobName(manifest.Layers[i].Digest)]
		if file == nil || file.Size() != layer.GetSize() {
			return fmt.Errorf("lacks its layer %d; save it again", i+1)
		}
		f.blobs[blob.Digest(layer.GetDigest())] = content{file.Size(), func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(file, 0, file.Size())) }}
	}
	config, err := files.read(blobName(manifest.Config.Digest))
	if err != nil {
		return err
	}
	return f.addImage(config, layers)
}
