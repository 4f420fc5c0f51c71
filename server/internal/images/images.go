// Package images keeps the farm's container images. It pulls them from registries, takes them from clients,
// and has each layer of packages or provision made once for the whole farm.
package images

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/image"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Config holds the dependencies and settings of Images.
type Config struct {
	Store      *store.Store
	Content    *content.Store
	Registries *Registries
	// MaxBytes limits the size of an image's layers, as they are stored.
	MaxBytes int64
	// Grace is how long an image is safe from retention after a build has asked for it.
	Grace time.Duration
	Log   *zap.Logger
}

// Images is safe for concurrent use. The records that it returns are never changed.
type Images struct {
	Config
	// life ends the pulls, which outlast the calls that start them.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	// resolving and downloads merge the requests for one reference, and for one blob.
	resolving, downloads singleflight.Group
	downloadSlots        chan struct{}

	mu   sync.Mutex
	byID map[blob.Digest]*kilnv1.Image
	// askedAt is when each image was last asked for, since the start. The store learns of that only once an hour.
	askedAt map[blob.Digest]time.Time
	pulls   map[pullKey]*Pull
	claims  map[claimKey]*claim
}

// Open loads the images from the store. The caller must call Close.
func Open(ctx context.Context, config Config) (*Images, error) {
	const downloadsAtOnce = 4
	im := &Images{Config: config, downloadSlots: make(chan struct{}, downloadsAtOnce), byID: map[blob.Digest]*kilnv1.Image{},
		askedAt: map[blob.Digest]time.Time{}, pulls: map[pullKey]*Pull{}, claims: map[claimKey]*claim{}}
	im.life, im.end = context.WithCancel(context.WithoutCancel(ctx))
	stored, err := config.Store.Images()
	for _, record := range stored {
		im.byID[idOf(record)] = record
	}
	return im, err
}

// Close stops the pulls, and waits for them.
func (im *Images) Close() {
	im.end()
	im.running.Wait()
}

func idOf(record *kilnv1.Image) blob.Digest { return blob.Digest(record.GetId()) }

// List returns the images as any user may see them, the most recently used first.
func (im *Images) List() []*kilnv1.Image {
	im.mu.Lock()
	defer im.mu.Unlock()
	return Public(im.newestFirst())
}

// Public returns copies of images without their variables, which may hold secrets, and without their derivations.
func Public(records []*kilnv1.Image) []*kilnv1.Image {
	copies := make([]*kilnv1.Image, len(records))
	for i, record := range records {
		copies[i] = proto.CloneOf(record)
		copies[i].Env, copies[i].Derivation = nil, nil
		if contents := copies[i].GetContents(); contents != nil {
			contents.Env = nil
		}
	}
	return copies
}

// newestFirst returns all images. The caller holds the lock.
func (im *Images) newestFirst() []*kilnv1.Image {
	return slices.SortedFunc(maps.Values(im.byID), func(a, b *kilnv1.Image) int {
		return cmp.Or(im.usedAt(b).Compare(im.usedAt(a)), bytes.Compare(a.GetId(), b.GetId()))
	})
}

// usedAt returns when an image was last used. The caller holds the lock.
func (im *Images) usedAt(record *kilnv1.Image) time.Time {
	return cmp.Or(im.askedAt[idOf(record)], record.GetUsedAt().AsTime())
}

// Use returns an image, and notes that it is wanted. It returns nil for an image that is not held, or has lost a layer.
func (im *Images) Use(id []byte) *kilnv1.Image {
	digest, _ := blob.Parse(id) // No image has the zero digest.
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.use(im.byID[digest])
}

// use is like Use, for a caller that holds the lock.
func (im *Images) use(record *kilnv1.Image) *kilnv1.Image {
	if record == nil || !im.isWhole(idOf(record)) {
		return nil
	}
	im.askedAt[idOf(record)] = time.Now()
	if time.Since(record.GetUsedAt().AsTime()) > time.Hour {
		_ = im.save(proto.CloneOf(record)) // At worst it is removed early, after a restart.
	}
	return im.byID[idOf(record)]
}

// isWhole reports whether all the blobs of an image's tree are stored, and renews their leases.
// The limits of source trees do not apply to it.
func (im *Images) isWhole(id blob.Digest) bool {
	_, isStored := im.Content.Blobs.Size(id)
	dir, err := im.Content.Dir(id)
	return isStored && err == nil && !slices.ContainsFunc(dir, func(entry tree.Entry) bool {
		size, isStored := im.Content.Blobs.Size(entry.Digest)
		return entry.Kind.IsFile() && (!isStored || size != entry.Size)
	})
}

// save stores a record that nobody else has yet. The caller holds the lock.
func (im *Images) save(record *kilnv1.Image) error {
	record.UsedAt = timestamppb.Now()
	record.AddedAt = cmp.Or(record.GetAddedAt(), record.GetUsedAt())
	if err := im.Store.SaveImage(record); err != nil {
		return err
	}
	im.byID[idOf(record)], im.askedAt[idOf(record)] = record, time.Now()
	return nil
}

// AddFile keeps the images of a client's file, whose blobs it has uploaded. It returns them by architecture.
func (im *Images) AddFile(file *kilnv1.ImageFile) (map[string]*kilnv1.Image, error) {
	ids, err := blob.ParseAll(file.GetIds())
	if err != nil || len(ids) == 0 {
		return nil, refusal.New(refusal.Invalid, "the image %s has no valid id", file.GetPath())
	}
	byArch := map[string]*kilnv1.Image{}
	for _, id := range ids {
		record, err := im.add(id, &kilnv1.ImageName{Reference: file.GetPath(), Digest: "sha256:" + id.String()})
		if err != nil {
			return nil, err
		}
		byArch[record.GetArch()] = record
	}
	return byArch, nil
}

// add keeps the image in a tree under a name. If the image is held already, it only gains the name.
func (im *Images) add(id blob.Digest, name *kilnv1.ImageName) (*kilnv1.Image, error) {
	defer im.Content.HoldSweep()()
	record, err := im.read(id, name.GetReference())
	if err != nil {
		return nil, err
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.addName(cmp.Or(im.use(im.byID[id]), record), name)
}

// addName gives an image a name, unless it has that. The caller holds the lock.
func (im *Images) addName(record *kilnv1.Image, name *kilnv1.ImageName) (*kilnv1.Image, error) {
	const maxNames = 20
	if slices.ContainsFunc(record.GetNames(), func(other *kilnv1.ImageName) bool { return other.Pinned() == name.Pinned() }) {
		return record, nil
	}
	record = proto.CloneOf(record)
	record.Names = append(record.Names[:min(len(record.Names), maxNames-1)], name)
	return record, im.save(record)
}

// read checks an image's tree, and makes its record. The caller holds the sweep.
func (im *Images) read(id blob.Digest, reference string) (*kilnv1.Image, error) {
	if !im.isWhole(id) {
		return nil, refusal.New(refusal.Unfit, "parts of the image %s are not on the coordinator; try again", reference)
	}
	dir, err := im.Content.Dir(id)
	if err != nil {
		return nil, err
	}
	layers, entry := image.Layers(dir), dir.Find(image.ConfigFile)
	if len(layers) == 0 || len(layers) > image.MaxLayers || len(dir) != len(layers)+1 || entry.Kind != tree.File || entry.Size > image.MaxConfigBytes {
		return nil, refusal.New(refusal.Invalid, "the tree that was sent for %s is not an image", reference)
	}
	var text bytes.Buffer
	if err := blob.Copy(&text, im.Content.Blobs, entry.Digest); err != nil {
		return nil, err
	}
	config, err := image.ParseConfig(text.Bytes())
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "the image %s %v", reference, err)
	}
	record := &kilnv1.Image{Id: id[:], Arch: config.Arch, Env: config.Env, Layers: layers}
	return record, im.checkSize(reference, record)
}

func (im *Images) checkSize(reference string, record *kilnv1.Image) error {
	tooLarge := func(layer *kilnv1.Layer) bool { return layer.GetSize() > im.MaxBytes } // Their sum could overflow.
	if slices.ContainsFunc(record.GetLayers(), tooLarge) || record.Size() > im.MaxBytes {
		return refusal.New(refusal.Invalid, "the image %s has %s, which is past the limit of %s; use a smaller one, or have the admin raise --max-image-size",
			reference, humanize.IBytes(uint64(record.Size())), humanize.IBytes(uint64(im.MaxBytes)))
	}
	return nil
}
