package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/image"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

type pullKey struct{ repository, digest, arch string }

// Pull is the download of one image. All who need the image meanwhile share it, and it goes on if they give up.
type Pull struct {
	name            *kilnv1.ImageName
	received, total atomic.Int64
	// image and err are set when done is closed.
	done  chan struct{}
	image *kilnv1.Image
	err   error
}

// Image returns the image, once Await has returned no error.
func (p *Pull) Image() *kilnv1.Image { return p.image }

// Held returns the image for one architecture of a name, or nil if it must be pulled.
func (im *Images) Held(wanted *kilnv1.ImageName, arch string) *kilnv1.Image {
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.held(wanted, arch)
}

func (im *Images) held(wanted *kilnv1.ImageName, arch string) *kilnv1.Image {
	for _, record := range im.byID {
		if record.GetArch() == arch && record.GetDerivation() == nil &&
			slices.ContainsFunc(record.GetNames(), func(held *kilnv1.ImageName) bool { return isSameImage(held, wanted) }) {
			return im.use(record)
		}
	}
	return nil
}

// Pull starts to download one architecture of a resolved name, unless that image is held or on its way.
func (im *Images) Pull(wanted *kilnv1.ImageName, arch string) *Pull {
	im.mu.Lock()
	defer im.mu.Unlock()
	key, p := pullKey{wanted.GetRepository(), wanted.GetDigest(), arch}, &Pull{name: wanted, done: make(chan struct{})}
	if record := im.held(wanted, arch); record != nil {
		p.image, p.err = im.addName(record, wanted)
		close(p.done)
		return p
	} else if running := im.pulls[key]; running != nil {
		return running
	}
	im.pulls[key] = p
	im.running.Go(func() {
		defer close(p.done)
		if p.image, p.err = im.pull(p, arch); p.err == nil {
			im.Log.Info("image pulled", zap.String("image", wanted.Pinned()), zap.String("arch", arch), zap.Int64("bytes", p.total.Load()))
		}
		im.mu.Lock()
		defer im.mu.Unlock()
		delete(im.pulls, key)
	})
	return p
}

// PullingError says that pulls have not ended yet.
type PullingError struct{ Progress *kilnv1.PullProgress }

func (*PullingError) Error() string { return "images are being pulled" }

// Await waits for pulls. With reportProgress, it waits only for a moment, and then returns a *PullingError.
func Await(ctx context.Context, pulls []*Pull, reportProgress bool) error {
	var impatient <-chan time.Time
	if reportProgress {
		impatient = time.After(500 * time.Millisecond)
	}
	for _, p := range pulls {
		select {
		case <-p.done:
			if p.err != nil {
				return p.err
			}
		case <-impatient:
			return progressOf(pulls)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// progressOf returns a *PullingError, or the error of a pull that has failed.
func progressOf(pulls []*Pull) error {
	progress, counted := &kilnv1.PullProgress{}, map[*Pull]bool{}
	for _, p := range pulls {
		select {
		case <-p.done:
			if p.err != nil {
				return p.err
			}
			continue
		default:
		}
		if !counted[p] {
			progress.ReceivedBytes += min(p.received.Load(), p.total.Load()) // A download that starts again counts twice.
			progress.TotalBytes += p.total.Load()
		}
		counted[p] = true
		if !slices.Contains(progress.GetReferences(), p.name.GetReference()) {
			progress.References = append(progress.References, p.name.GetReference())
		}
	}
	return &PullingError{progress}
}

func (im *Images) pull(p *Pull, arch string) (*kilnv1.Image, error) {
	parsed, err := im.Registries.parse(p.name.GetReference())
	if err != nil {
		return nil, err
	}
	defer im.Content.Blobs.KeepLeases()() // The first layer must not be swept while the last is on its way.
	id, err := im.download(p, parsed.Context(), arch)
	if err != nil {
		return nil, explain(parsed, err)
	}
	record, err := im.add(id, p.name)
	if err == nil && record.GetArch() != arch {
		return nil, refusal.New(refusal.Invalid, "the index of %s lists an image for %s that is really for %s; tell its maker", p.name.GetReference(), arch, record.GetArch())
	}
	return record, err
}

// download stores the blobs of an image, and returns its tree.
func (im *Images) download(p *Pull, repository name.Repository, arch string) (blob.Digest, error) {
	puller, err := im.Registries.puller()
	if err != nil {
		return blob.Digest{}, err
	}
	config, layers, err := im.readManifest(puller, repository, p.name, arch)
	if err != nil {
		return blob.Digest{}, err
	}
	var group errgroup.Group
	for _, wanted := range append([]*kilnv1.Layer{config}, layers...) {
		if !im.hasBlob(wanted) {
			p.total.Add(wanted.GetSize())
			group.Go(func() error { return im.shareDownload(p, puller, repository, wanted) })
		}
	}
	if err := group.Wait(); err != nil {
		return blob.Digest{}, err
	}
	return im.Content.AddDir(image.Dir(config, layers))
}

func (im *Images) readManifest(puller *remote.Puller, repository name.Repository, wanted *kilnv1.ImageName, arch string) (config *kilnv1.Layer, layers []*kilnv1.Layer, _ error) {
	described, err := puller.Get(im.life, repository.Digest(wanted.GetDigest()))
	if err == nil && described.MediaType.IsIndex() {
		var index *v1.IndexManifest
		if index, err = v1.ParseIndexManifest(bytes.NewReader(described.Manifest)); err == nil {
			described, err = puller.Get(im.life, repository.Digest(image.ByArch(index)[arch].String()))
		}
	}
	if err == nil {
		config, layers, err = blobsOf(described, wanted.GetReference())
	}
	if err != nil {
		return nil, nil, err
	}
	return config, layers, im.checkSize(wanted.GetReference(), &kilnv1.Image{Layers: layers})
}

// hasBlob is false for a stored blob of another size, so that a download replaces it.
func (im *Images) hasBlob(wanted *kilnv1.Layer) bool {
	size, isStored := im.Content.Blobs.Size(blob.Digest(wanted.GetDigest()))
	return isStored && size == wanted.GetSize()
}

// shareDownload downloads a blob, or waits for a pull that does. If that one fails, it still tries, since it may have another registry.
func (im *Images) shareDownload(p *Pull, puller *remote.Puller, repository name.Repository, wanted *kilnv1.Layer) error {
	for {
		isOwn := false
		_, err, _ := im.downloads.Do(blob.Digest(wanted.GetDigest()).String(), func() (any, error) {
			isOwn = true
			if im.hasBlob(wanted) { // Another download has ended just now.
				return struct{}{}, nil
			}
			return struct{}{}, im.downloadBlob(p, puller, repository, wanted)
		})
		if err == nil || isOwn {
			return err
		}
	}
}

// downloadBlob tries again if the connection breaks or stalls.
func (im *Images) downloadBlob(p *Pull, puller *remote.Puller, repository name.Repository, wanted *kilnv1.Layer) (err error) {
	const maxTries = 3
	im.downloadSlots <- struct{}{}
	defer func() { <-im.downloadSlots }()
	for range maxTries {
		err = im.tryBlob(p, puller, repository, wanted)
		if err == nil || im.life.Err() != nil || disk.IsFull(err) || errtype.Is[*transport.Error](err) {
			break
		}
	}
	return err
}

func (im *Images) tryBlob(p *Pull, puller *remote.Puller, repository name.Repository, wanted *kilnv1.Layer) error {
	const longestSilence = 3 * time.Minute // It covers the pauses for a rate limit.
	ctx, cancel := context.WithCancelCause(im.life)
	defer cancel(nil)
	stalled := time.AfterFunc(longestSilence, func() { cancel(errors.New("the registry has stopped sending")) })
	defer stalled.Stop()
	content, err := openBlob(ctx, puller, repository, wanted)
	if err != nil {
		return err
	}
	defer content.Close()
	return im.Content.AddBlob(blob.Digest(wanted.GetDigest()), wanted.GetSize(), io.TeeReader(content, progressWriter(func(count int) {
		stalled.Reset(longestSilence)
		p.received.Add(int64(count))
	})))
}

// progressWriter is an io.Writer that only counts.
type progressWriter func(count int)

func (w progressWriter) Write(p []byte) (int, error) {
	w(len(p))
	return len(p), nil
}

// openBlob asks only the image's own registry. It ignores the other URLs that a manifest may give for a layer.
func openBlob(ctx context.Context, puller *remote.Puller, repository name.Repository, wanted *kilnv1.Layer) (io.ReadCloser, error) {
	layer, err := puller.Layer(ctx, repository.Digest(fmt.Sprintf("sha256:%x", wanted.GetDigest())))
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

// readConfig returns a configuration, and stores it for the pull that follows.
func (im *Images) readConfig(ctx context.Context, puller *remote.Puller, repository name.Repository, wanted *kilnv1.Layer) ([]byte, error) {
	digest := blob.Digest(wanted.GetDigest())
	var stored bytes.Buffer
	if im.hasBlob(wanted) && blob.Copy(&stored, im.Content.Blobs, digest) == nil {
		return stored.Bytes(), nil
	}
	content, err := openBlob(ctx, puller, repository, wanted)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	var text bytes.Buffer
	err = im.Content.AddBlob(digest, wanted.GetSize(), io.TeeReader(content, &text))
	return text.Bytes(), err
}
