package imagefile

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/image"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// openBytes opens a file that holds data.
func openBytes(t *testing.T, data []byte) (*File, error) {
	t.Helper()
	dir := t.TempDir()
	must(0, os.WriteFile(dir+"/image", data, 0o600))
	f, err := Open(t.Context(), dir+"/image", dir+"/cache")
	if err == nil {
		t.Cleanup(f.Close)
	}
	return f, err
}

// readBlob checks a blob against its digest and its size, as the coordinator would.
func readBlob(f *File, digest blob.Digest) []byte {
	var data bytes.Buffer
	if must(0, blob.Copy(&data, f, digest)); int64(data.Len()) != f.Size(digest) || !slices.Contains(f.Blobs(), digest) {
		panic("the blob " + digest.String() + " is not listed with its size")
	}
	return data.Bytes()
}

// layersByArch returns the layers of each of a file's images.
func layersByArch(f *File) map[string][]string {
	byArch := map[string][]string{}
	for _, id := range f.IDs {
		dir := must(tree.Decode(readBlob(f, blob.Digest(id))))
		arch := must(image.ParseConfig(readBlob(f, dir.Find(image.ConfigFile).Digest))).Arch
		for _, layer := range image.Layers(dir) {
			byArch[arch] = append(byArch[arch], string(readBlob(f, blob.Digest(layer.GetDigest()))))
		}
	}
	return byArch
}

// layout has the files of an OCI archive. Its layers are short texts, since the client never looks into them.
type layout map[string][]byte

func (l layout) addBlob(kind types.MediaType, data []byte) v1.Descriptor {
	digest := v1.Hash{Algorithm: "sha256", Hex: blob.Sum(data).String()}
	l["blobs/sha256/"+digest.Hex] = data
	return v1.Descriptor{MediaType: kind, Digest: digest, Size: int64(len(data))}
}

func (l layout) addImage(arch string, layers ...string) v1.Descriptor {
	manifest := v1.Manifest{SchemaVersion: 2, Config: l.addBlob(types.OCIConfigJSON, fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "author": "Ann"}`, arch))}
	for _, text := range layers {
		manifest.Layers = append(manifest.Layers, l.addBlob(types.OCILayer, []byte(text)))
	}
	described := l.addBlob(types.OCIManifestSchema1, must(json.Marshal(manifest)))
	described.Platform = &v1.Platform{OS: "linux", Architecture: arch}
	return described
}

func indexOf(listed []v1.Descriptor) []byte {
	return must(json.Marshal(v1.IndexManifest{SchemaVersion: 2, Manifests: listed}))
}

func (l layout) addIndex(listed ...v1.Descriptor) v1.Descriptor {
	return l.addBlob(types.OCIImageIndex, indexOf(listed))
}

// listing returns a copy with an index.json.
func (l layout) listing(listed ...v1.Descriptor) layout {
	copied := maps.Clone(l)
	copied["index.json"] = indexOf(listed)
	return copied
}

func (l layout) without(name string) layout {
	delete(l, name)
	return l
}

// pack returns the archive. Each name in it begins with prefix.
func (l layout) pack(prefix string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(l)) {
		must(0, w.WriteHeader(&tar.Header{Name: prefix + name, Size: int64(len(l[name])), Format: tar.FormatPAX, PAXRecords: map[string]string{"comment": "a"}}))
		must(w.Write(l[name]))
	}
	must(0, w.Close())
	return packed.Bytes()
}

func TestArchivesGiveTheirImages(t *testing.T) {
	l := layout{}
	x86, power, arm, other := l.addImage("amd64", "lower", "upper"), l.addImage("ppc64le", "power"), l.addImage("arm64", "arm"), l.addImage("s390x", "z")
	index, onlyX86 := l.addIndex(power, x86, other, arm), map[string][]string{"x86_64": {"lower", "upper"}}
	for name, c := range map[string]struct {
		archive []byte
		want    map[string][]string
	}{
		"one image":           {l.listing(x86).pack(""), onlyX86},
		"packed by hand":      {l.listing(x86).pack("./"), onlyX86},
		"one image, two tags": {l.listing(x86, x86).pack(""), onlyX86},
		"an index":            {l.listing(index).pack(""), map[string][]string{"x86_64": {"lower", "upper"}, "ppc64le": {"power"}, "aarch64": {"arm"}}},
		"a flat index":        {l.listing(x86, arm).pack(""), map[string][]string{"x86_64": {"lower", "upper"}, "aarch64": {"arm"}}},
		"a part of an index":  {l.listing(index).without(blobName(power.Digest)).without(blobName(arm.Digest)).pack(""), onlyX86},
	} {
		f, err := openBytes(t, c.archive)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(c.want, layersByArch(f)); diff != "" || f.Bytes != 10 {
			t.Errorf("%s: the largest image has %d bytes; %s", name, f.Bytes, diff)
		} else if _, _, err := f.Open(blob.Sum([]byte("z"))); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: for a blob of no image, got %v", name, err)
		}
	}
}

func TestWrongArchivesNameTheRemedy(t *testing.T) {
	l := layout{}
	x86, second, other := l.addImage("amd64", "lower", strings.Repeat("upper", 1000)), l.addImage("amd64", "second"), l.addImage("s390x", "z")
	good := l.listing(x86).pack("")
	var gzipped bytes.Buffer
	w := gzip.NewWriter(&gzipped)
	must(w.Write(good))
	must(0, w.Close())
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"empty":                   {nil, "neither a .sif file nor an OCI archive"},
		"gzipped":                 {gzipped.Bytes(), "decompress it"},
		"cut off in a layer":      {good[:bytes.Index(good, []byte("upper"))+100], "is cut off"},
		"cut off in the index":    {good[:len(good)-1500], "is cut off"},
		"Docker's old format":     {layout{"manifest.json": []byte("[]"), "a/layer.tar": nil}.pack(""), "skopeo copy docker-archive:"},
		"a root file system":      {layout{"bin/sh": nil}.pack(""), "podman save"},
		"no valid index":          {layout{"index.json": []byte("<")}.pack(""), "has no valid index.json"},
		"no image":                {l.listing().pack(""), "holds 0 images"},
		"two images, three tags":  {l.listing(x86, second, x86).pack(""), "holds 2 images"},
		"another architecture":    {l.listing(other).pack(""), `is for "linux/s390x"`},
		"an index of others":      {l.listing(l.addIndex(other)).pack(""), "has nothing for Linux"},
		"a missing manifest":      {l.listing(x86).without(blobName(x86.Digest)).pack(""), "has no valid blobs/sha256/"},
		"a missing layer":         {l.listing(x86).without("blobs/sha256/" + blob.Sum([]byte("lower")).String()).pack(""), "lacks its layer 1"},
		"a damaged configuration": {bytes.ReplaceAll(good, []byte("Ann"), []byte("Bob")), "has no valid blobs/sha256/"},
	} {
		if _, err := openBytes(t, c.archive); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAPathThatIsNoFile(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{dir: "is not a file; pack a directory", dir + "/absent": "does not exist"} {
		if _, err := Open(t.Context(), path, dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
