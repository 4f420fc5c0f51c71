package image

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func blobOf(content string) *kilnv1.Layer {
	digest := blob.Sum([]byte(content))
	return &kilnv1.Layer{Digest: digest[:], Size: int64(len(content))}
}

func descriptorOf(kind types.MediaType, content string) v1.Descriptor {
	return v1.Descriptor{MediaType: kind, Size: int64(len(content)), Digest: v1.Hash{Algorithm: "sha256", Hex: blob.Sum([]byte(content)).String()}}
}

func TestATreeKeepsTheOrderOfTheMostLayers(t *testing.T) {
	var layers []*kilnv1.Layer
	for i := range MaxLayers {
		layers = append(layers, blobOf(strconv.Itoa(i%200))) // An image may have a layer twice.
	}
	dir, err := tree.Decode(Dir(blobOf("{}"), layers).Encode())
	if err != nil || dir.Find(ConfigFile).Digest != blob.Sum([]byte("{}")) {
		t.Fatalf("got %v, %v", dir.Find(ConfigFile), err)
	} else if diff := cmp.Diff(layers, Layers(dir), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestAConfigurationGivesTheArchAndTheValidVariables(t *testing.T) {
	got, err := ParseConfig([]byte(`{"os": "linux", "architecture": "arm64", "config": {"Env": ["A=b=c", "EMPTY=", "BARE", "=x", "NUL=\u0000"]}}`))
	if diff := cmp.Diff(Config{"aarch64", []string{"A=b=c", "EMPTY="}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestConfigurationsThatCannotRun(t *testing.T) {
	for text, want := range map[string]string{
		`<html>`: "not a container image",
		`{}`:     "kiln runs only Linux",
		`{"os": "windows", "architecture": "amd64"}`: `is for "windows/amd64"`,
		`{"os": "linux", "architecture": "ppc64"}`:   `is for "linux/ppc64"`,
	} {
		if _, err := ParseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestByArchTakesTheFirstImageOfEachArch(t *testing.T) {
	listed := func(kind types.MediaType, platform string) v1.Descriptor {
		described := descriptorOf(kind, platform)
		described.Platform, _ = v1.ParsePlatform(platform)
		return described
	}
	const oci = types.OCIManifestSchema1
	first, power := listed(oci, "linux/amd64"), listed(types.DockerManifestSchema2, "linux/ppc64le")
	got := ByArch(&v1.IndexManifest{Manifests: []v1.Descriptor{
		listed(oci, "windows/amd64"), first, listed(oci, "linux/amd64/v3"), power, listed(oci, "linux/s390x"), listed(oci, "unknown/unknown"),
		listed(types.OCIImageIndex, "linux/arm64"), descriptorOf(oci, "no platform"),
	}})
	if diff := cmp.Diff(map[string]v1.Hash{"x86_64": first.Digest, "ppc64le": power.Digest}, got); diff != "" {
		t.Error(diff)
	}
}

func validManifest() *v1.Manifest {
	return &v1.Manifest{Config: descriptorOf(types.OCIConfigJSON, "{}"),
		Layers: []v1.Descriptor{descriptorOf(types.OCILayer, "lower"), descriptorOf(types.OCILayerZStd, "upper")}}
}

func TestBlobsOfAManifest(t *testing.T) {
	config, layers, err := Blobs(validManifest())
	if diff := cmp.Diff([]*kilnv1.Layer{blobOf("lower"), blobOf("upper"), blobOf("{}")}, append(layers, config), protocmp.Transform()); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestManifestsThatAreRefused(t *testing.T) {
	for i, c := range []struct {
		edit func(*v1.Manifest)
		want string
	}{
		{func(m *v1.Manifest) { m.Layers = nil }, "not a container image"},
		{func(m *v1.Manifest) { m.Config.MediaType = "application/vnd.cncf.helm.config.v1+json" }, "not a container image"},
		{func(m *v1.Manifest) { m.Layers = slices.Repeat(m.Layers[:1], MaxLayers+1) }, "limit of 256 layers"},
		{func(m *v1.Manifest) { m.Config.Size = MaxConfigBytes + 1 }, "limit of 4 MiB"},
		{func(m *v1.Manifest) { m.Layers[1].Digest.Algorithm = "blake3" }, "only SHA-256"},
		{func(m *v1.Manifest) { m.Config.Digest = v1.Hash{} }, "only SHA-256"},
		{func(m *v1.Manifest) { m.Layers[0].Size = -1 }, "names the blob"},
	} {
		manifest := validManifest()
		c.edit(manifest)
		if _, _, err := Blobs(manifest); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
}
