package images

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kiln/kiln/internal/image"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Resolve asks a registry what a reference means now. It need not ask about a digest that it knows, or during a pull of the reference.
func (im *Images) Resolve(ctx context.Context, reference string) (*kilnv1.ImageName, error) {
	parsed, err := im.Registries.parse(reference)
	if err != nil {
		return nil, err
	}
	answer := im.resolving.DoChan(reference, func() (any, error) { return im.resolve(reference, parsed) })
	select {
	case result := <-answer:
		resolved, _ := result.Val.(*kilnv1.ImageName)
		return resolved, result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (im *Images) resolve(reference string, parsed name.Reference) (*kilnv1.ImageName, error) {
	const timeLimit = 3 * time.Minute
	if pulled := im.beingPulled(reference); pulled != nil {
		return pulled, nil
	}
	ctx, cancel := context.WithTimeout(im.life, timeLimit)
	defer cancel()
	puller, err := im.Registries.puller()
	if err != nil {
		return nil, err
	}
	resolved := &kilnv1.ImageName{Reference: reference, Repository: parsed.Context().Name(), Digest: parsed.Identifier()}
	if _, isPinned := parsed.(name.Digest); !isPinned {
		// Docker Hub does not count a HEAD request against its rate limit.
		head, err := puller.Head(ctx, parsed)
		if err != nil {
			return nil, im.withHeldCopy(reference, explain(parsed, err))
		}
		resolved.Digest = head.Digest.String()
	}
	if resolved.Arches = im.knownArches(resolved); resolved.GetArches() != nil {
		return resolved, nil
	}
	manifests, err := im.manifestsOf(ctx, puller, parsed.Context().Digest(resolved.GetDigest()), reference)
	resolved.Arches = slices.Sorted(maps.Keys(manifests))
	return resolved, explain(parsed, err)
}

// manifestsOf returns the digest of the manifest for each architecture that a digest covers.
func (im *Images) manifestsOf(ctx context.Context, puller *remote.Puller, digest name.Digest, reference string) (map[string]v1.Hash, error) {
	described, err := puller.Get(ctx, digest)
	if err != nil {
		return nil, err
	} else if described.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(described.Manifest))
		if err != nil {
			return nil, err
		} else if manifests := image.ByArch(index); len(manifests) > 0 {
			return manifests, nil
		}
		return nil, refusal.New(refusal.Invalid, "the image %s has nothing for Linux on x86_64, ppc64le or aarch64", reference)
	}
	// A lone manifest does not state its architecture.
	configBlob, _, err := blobsOf(described, reference)
	if err != nil {
		return nil, err
	}
	text, err := im.readConfig(ctx, puller, digest.Context(), configBlob)
	if err != nil {
		return nil, err
	}
	config, err := image.ParseConfig(text)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the image %s %v", reference, err)
	}
	return map[string]v1.Hash{config.Arch: described.Digest}, nil
}

func blobsOf(described *remote.Descriptor, reference string) (config *kilnv1.Layer, layers []*kilnv1.Layer, err error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(described.Manifest))
	if err != nil {
		return nil, nil, err
	} else if config, layers, err = image.Blobs(manifest); err != nil {
		return nil, nil, refusal.New(refusal.Invalid, "the image %s %v", reference, err)
	}
	return config, layers, nil
}

func isSameImage(a, b *kilnv1.ImageName) bool {
	return a.GetRepository() == b.GetRepository() && a.GetDigest() == b.GetDigest()
}

// knownArches returns the architectures of a name's digest, or nil if no image of it is held.
func (im *Images) knownArches(wanted *kilnv1.ImageName) []string {
	im.mu.Lock()
	defer im.mu.Unlock()
	for _, record := range im.byID {
		for _, held := range record.GetNames() {
			if isSameImage(held, wanted) {
				return held.GetArches()
			}
		}
	}
	return nil
}

func (im *Images) beingPulled(reference string) *kilnv1.ImageName {
	im.mu.Lock()
	defer im.mu.Unlock()
	for _, p := range im.pulls {
		if p.name.GetReference() == reference {
			return p.name
		}
	}
	return nil
}

// withHeldCopy adds to the error for a tag how to build without its registry, if that is possible.
func (im *Images) withHeldCopy(reference string, err error) error {
	im.mu.Lock()
	defer im.mu.Unlock()
	for _, record := range im.newestFirst() {
		for _, held := range record.GetNames() {
			if held.GetReference() == reference {
				return fmt.Errorf("%w. To use the copy that it holds, write %s", err, held.Pinned())
			}
		}
	}
	return err
}
