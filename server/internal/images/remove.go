package images

import (
	"bytes"
	"encoding/hex"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Users has the id of a build that needs it for each image that one does.
type Users map[blob.Digest]uint64

// Add notes the images of a build.
func (u Users) Add(build *kilnv1.Build) {
	for _, job := range build.GetJobs() {
		if id, err := blob.Parse(job.GetImage().GetId()); err == nil {
			u[id] = build.GetId()
		}
	}
}

// Remove removes the images that a user names, and those that were derived from them.
func (im *Images) Remove(reference string, users Users) ([]*kilnv1.Image, error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	named := slices.DeleteFunc(im.newestFirst(), func(record *kilnv1.Image) bool { return !isNamed(record, reference) })
	if len(named) == 0 {
		return nil, refusal.New(refusal.NotFound, "the coordinator holds no image %.200q; 'kiln image ls' lists them", reference)
	}
	for _, record := range named {
		if build := im.userOf(record, users); build != 0 {
			return nil, refusal.New(refusal.Unfit, "build %d uses %s; wait for it, or cancel it", build, reference)
		}
	}
	return im.remove(named)
}

func isNamed(record *kilnv1.Image, reference string) bool {
	const shortestID = 8
	return len(reference) >= shortestID && strings.HasPrefix(hex.EncodeToString(record.GetId()), reference) ||
		slices.ContainsFunc(record.GetNames(), func(name *kilnv1.ImageName) bool {
			isSameFile := recipe.IsImageFile(reference) && recipe.IsImageFile(name.GetReference()) && path.Base(reference) == path.Base(name.GetReference())
			return name.GetReference() == reference || name.Pinned() == reference || isSameFile
		})
}

// userOf returns a build that needs an image, or 0. The caller holds the lock.
func (im *Images) userOf(record *kilnv1.Image, users Users) uint64 {
	base, _ := blob.Parse(im.baseOf(record).GetId())
	return users[base]
}

// remove removes images with all that is derived from them, and returns them all. The caller holds the lock.
func (im *Images) remove(doomed []*kilnv1.Image) ([]*kilnv1.Image, error) {
	for i := 0; i < len(doomed); i++ {
		for _, record := range im.byID {
			if bytes.Equal(record.GetDerivation().GetParent(), doomed[i].GetId()) && !slices.Contains(doomed, record) {
				doomed = append(doomed, record)
			}
		}
	}
	if len(doomed) == 0 {
		return nil, nil
	} else if err := im.Store.RemoveImages(doomed); err != nil {
		return nil, err
	}
	for _, record := range doomed {
		delete(im.byID, idOf(record))
		delete(im.askedAt, idOf(record))
	}
	return doomed, nil
}

// Expire removes the images that have not been used since a time, and then the least recently used ones past a total size.
// It spares those that users need.
func (im *Images) Expire(unusedSince time.Time, maxBytes int64, users Users) (removed int, _ error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	var doomed []*kilnv1.Image
	kept, keptBytes := map[blob.Digest]bool{}, int64(0)
	for _, record := range im.newestFirst() {
		var more int64
		for _, layer := range record.GetLayers() {
			if !kept[blob.Digest(layer.GetDigest())] {
				more += layer.GetSize()
			}
		}
		isNeeded := im.userOf(record, users) != 0 || time.Since(im.askedAt[idOf(record)]) < im.Grace
		if !isNeeded && more > 0 && (im.usedAt(record).Before(unusedSince) || keptBytes+more > maxBytes) {
			doomed = append(doomed, record)
			continue
		}
		keptBytes += more
		for _, layer := range record.GetLayers() {
			kept[blob.Digest(layer.GetDigest())] = true
		}
	}
	doomed, err := im.remove(doomed)
	return len(doomed), err
}
