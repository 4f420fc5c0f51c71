package images

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/image"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Additions say what a job adds to its image.
type Additions struct {
	Spec *kilnv1.JobSpec
	// Source is the tree that provision can read.
	Source blob.Digest
}

func (a Additions) commandsOf(step string) []byte {
	commands := a.Spec.GetPackages()
	if step == recipe.StepProvision {
		commands = a.Spec.GetProvision()
	}
	digest := blob.Sum(fmt.Appendf(nil, "%s %q", step, commands))
	return digest[:]
}

// Furthest returns the image that has the most of a job's additions to base, and the step that must run next, if any.
func (im *Images) Furthest(base *kilnv1.Image, additions Additions) (_ *kilnv1.Image, nextStep string) {
	for _, step := range recipe.ImageSteps(additions.Spec) {
		derived := im.derived(base, step, additions)
		if derived == nil {
			return base, step
		}
		base = derived
	}
	return base, ""
}

// derived returns what a step has made of parent with the same inputs, or nil.
func (im *Images) derived(parent *kilnv1.Image, step string, additions Additions) *kilnv1.Image {
	var candidates []*kilnv1.Image
	commands := additions.commandsOf(step)
	im.mu.Lock()
	for _, record := range im.byID {
		if from := record.GetDerivation(); bytes.Equal(from.GetParent(), parent.GetId()) && bytes.Equal(from.GetCommands(), commands) {
			candidates = append(candidates, record)
		}
	}
	im.mu.Unlock()
	// The oldest comes first, so that all jobs choose the same.
	slices.SortFunc(candidates, func(a, b *kilnv1.Image) int { return a.GetAddedAt().AsTime().Compare(b.GetAddedAt().AsTime()) })
	for _, candidate := range candidates {
		from := candidate.GetDerivation()
		if inputs, err := im.inputsOf(additions.Source, from.GetReads()); err == nil && bytes.Equal(inputs, from.GetInputs()) {
			if whole := im.Use(candidate.GetId()); whole != nil {
				return whole
			}
		}
	}
	return nil
}

// inputsOf digests what a source tree has at the paths that a step has used.
func (im *Images) inputsOf(source blob.Digest, reads *kilnv1.TreeReads) ([]byte, error) {
	if reads.GetEverything() {
		return source[:], nil
	}
	hash := sha256.New()
	for i, path := range slices.Concat(reads.GetPaths(), reads.GetListed()) {
		entry, err := im.Content.Lookup(source, string(path))
		if err != nil {
			return nil, err
		}
		var entries tree.Dir
		if entry.Kind != tree.Directory {
			fmt.Fprintf(hash, "%d %s %q\n", entry.Kind, entry.Digest, entry.Target)
			continue
		} else if isListed := i >= len(reads.GetPaths()); isListed {
			if entries, err = im.Content.Dir(entry.Digest); err != nil {
				return nil, err
			}
		}
		for _, listed := range entries {
			fmt.Fprintf(hash, "%d %q ", listed.Kind, listed.Name)
		}
		fmt.Fprintln(hash, "directory")
	}
	return hash.Sum(nil), nil
}

// addLayer keeps what a step has made of parent. The layer's blob has been uploaded.
func (im *Images) addLayer(parent *kilnv1.Image, added *kilnv1.AddedLayer, additions Additions) error {
	if _, err := blob.Parse(added.GetLayer().GetDigest()); err != nil {
		return refusal.New(refusal.Invalid, "the layer: %v", err)
	}
	inputs, err := im.inputsOf(additions.Source, added.GetReads())
	if err != nil {
		return err
	}
	record := &kilnv1.Image{Names: parent.GetNames(), Arch: parent.GetArch(), Env: parent.GetEnv(),
		Layers: append(slices.Clip(parent.GetLayers()), added.GetLayer()), Steps: append(slices.Clip(parent.GetSteps()), added.GetStep()),
		Derivation: &kilnv1.Derivation{Parent: parent.GetId(), Commands: additions.commandsOf(added.GetStep()), Reads: added.GetReads(), Inputs: inputs}}
	defer im.Content.HoldSweep()()
	id, err := im.addTree(parent, record)
	if err != nil {
		return err
	} else if !im.isWhole(id) {
		return refusal.New(refusal.Invalid, "the layer has not been uploaded")
	}
	record.Id = id[:]
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.save(record)
}

// addTree stores the tree of a derived image. The derivation is a part of it, since two may give the same layer.
func (im *Images) addTree(parent, record *kilnv1.Image) (blob.Digest, error) {
	dir, err := im.Content.Dir(idOf(parent))
	derivation, encodeErr := proto.MarshalOptions{Deterministic: true}.Marshal(record.GetDerivation())
	if err = cmp.Or(err, encodeErr); err != nil {
		return blob.Digest{}, err
	}
	config := dir.Find(image.ConfigFile)
	return im.Content.AddDir(append(image.Dir(&kilnv1.Layer{Digest: config.Digest[:], Size: config.Size}, record.GetLayers()),
		tree.Entry{Name: "derivation", Kind: tree.Symlink, Target: blob.Sum(derivation).String()}))
}

// addContents records what an agent has found in an image, unless another has.
func (im *Images) addContents(id blob.Digest, contents *kilnv1.ImageContents) error {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.byID[id].GetContents() != nil || im.byID[id] == nil {
		return nil
	}
	record := proto.CloneOf(im.byID[id])
	record.Contents = contents
	return im.save(record)
}
