// Package image defines the form in which kiln keeps a container image: a tree that holds its configuration and its layers.
// The tree's digest is the image's id.
package image

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// The limits of every image.
const (
	MaxLayers      = 256
	MaxConfigBytes = 4 << 20
)

// ConfigFile is the tree's entry for the OCI configuration. The layers are named by their index, and so come before it.
const ConfigFile = "config"

// Dir returns the tree of an image. config names the configuration's blob.
func Dir(config *kilnv1.Layer, layers []*kilnv1.Layer) tree.Dir {
	var dir tree.Dir
	for i, layer := range layers {
		dir = append(dir, fileEntry(layerName(i), layer))
	}
	return append(dir, fileEntry(ConfigFile, config))
}

func layerName(index int) string { return fmt.Sprintf("%03d", index) }

func fileEntry(name string, content *kilnv1.Layer) tree.Entry {
	return tree.Entry{Name: name, Kind: tree.File, Digest: blob.Digest(content.GetDigest()), Size: content.GetSize()}
}

// Layers returns the layers in an image's tree.
func Layers(dir tree.Dir) (layers []*kilnv1.Layer) {
	for entry := dir.Find(layerName(0)); entry.Kind.IsFile(); entry = dir.Find(layerName(len(layers))) {
		layers = append(layers, &kilnv1.Layer{Digest: bytes.Clone(entry.Digest[:]), Size: entry.Size})
	}
	return layers
}

// Config is what kiln uses of an image's configuration.
type Config struct {
	Arch string
	Env  []string
}

// ParseConfig reads an OCI configuration. Its errors complete the sentence "the image ...".
func ParseConfig(text []byte) (Config, error) {
	parsed, err := v1.ParseConfigFile(bytes.NewReader(text))
	if err != nil {
		return Config{}, errors.New("has no valid configuration, so it is not a container image")
	}
	arch := archOf(parsed.Platform())
	if arch == "" {
		return Config{}, fmt.Errorf("is for %.60q, and kiln runs only Linux on x86_64, ppc64le and aarch64", parsed.OS+"/"+parsed.Architecture)
	}
	env := slices.DeleteFunc(parsed.Config.Env, func(variable string) bool {
		return strings.Index(variable, "=") < 1 || strings.ContainsRune(variable, 0)
	})
	return Config{arch, env}, nil
}

// archOf returns kiln's name for a platform's architecture, or "" if kiln has none.
func archOf(platform *v1.Platform) string {
	if platform == nil || platform.OS != "linux" {
		return ""
	}
	arch, _ := recipe.Arch(platform.Architecture)
	return arch
}

// ByArch returns the digests of an index's manifests, for the architectures that kiln runs.
func ByArch(index *v1.IndexManifest) map[string]v1.Hash {
	manifests := map[string]v1.Hash{}
	for _, manifest := range slices.Backward(index.Manifests) { // Of several variants, the first runs on the most machines.
		if arch := archOf(manifest.Platform); arch != "" && manifest.MediaType.IsImage() {
			manifests[arch] = manifest.Digest
		}
	}
	return manifests
}

// Blobs returns the blobs that a manifest names. Its errors complete the sentence "the image ...".
func Blobs(manifest *v1.Manifest) (config *kilnv1.Layer, layers []*kilnv1.Layer, err error) {
	switch {
	case len(manifest.Layers) == 0 || !manifest.Config.MediaType.IsConfig():
		return nil, nil, errors.New("has no layers or no configuration, so it is not a container image")
	case len(manifest.Layers) > MaxLayers:
		return nil, nil, fmt.Errorf("is past the limit of %d layers; squash it", MaxLayers)
	case manifest.Config.Size > MaxConfigBytes:
		return nil, nil, errors.New("has a configuration that is past the limit of 4 MiB")
	}
	var all []*kilnv1.Layer
	for _, described := range append([]v1.Descriptor{manifest.Config}, manifest.Layers...) {
		digest, err := blob.ParseHex(described.Digest.Hex)
		if err != nil || described.Digest.Algorithm != "sha256" || described.Size < 0 {
			return nil, nil, fmt.Errorf("names the blob %.80q, and kiln reads only SHA-256 digests", described.Digest.String())
		}
		all = append(all, &kilnv1.Layer{Digest: digest[:], Size: described.Size})
	}
	return all[0], all[1:], nil
}
