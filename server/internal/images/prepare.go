package images

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Attempt is a running attempt of a job that has an image.
type Attempt struct {
	Image *kilnv1.JobImage
	Additions
	// Ended is closed when the attempt ends. It also tells attempts apart.
	Ended <-chan struct{}
}

// claimKey is the work that only one attempt at a time may do.
type claimKey struct{ parent, commands blob.Digest }

// A claim lasts until its layer has been added, or its attempt has ended.
type claim struct {
	attemptEnded <-chan struct{}
	added        chan struct{}
}

// NextTask takes an agent's report, and returns what the agent must do next. The response has no task once the image is ready.
func (im *Images) NextTask(ctx context.Context, attempt Attempt, report *kilnv1.PrepareImageRequest) (*kilnv1.PrepareImageResponse, error) {
	base := im.Use(attempt.Image.GetId())
	if base == nil {
		return nil, refusal.New(refusal.Unfit, "the coordinator has lost a part of the image %s; build again, which gets it anew", attempt.Image.GetReference())
	} else if err := im.takeReport(base, attempt, report); err != nil {
		return nil, err
	}
	for {
		current, step := im.Furthest(base, attempt.Additions)
		switch {
		case current.GetContents() == nil:
			return &kilnv1.PrepareImageResponse{Image: current, Task: &kilnv1.PrepareImageResponse_Inspect{Inspect: true}}, nil
		case step == "":
			return &kilnv1.PrepareImageResponse{Image: current}, nil
		}
		other, isOwn := im.claim(claimKey{idOf(current), blob.Digest(attempt.commandsOf(step))}, attempt, attempt.mayRun(step))
		switch {
		case other != nil:
		case im.derived(current, step, attempt.Additions) != nil: // The last claim has ended just now.
			im.endClaims(attempt)
			continue
		case isOwn:
			return &kilnv1.PrepareImageResponse{Image: current, Task: &kilnv1.PrepareImageResponse_RunStep{RunStep: step}}, nil
		default:
			return nil, refusal.New(refusal.Unfit, "provision would run this pull request's files with the network, and no other build has run the same; "+
				"merge that change first, or add the guard again with --pull-network")
		}
		select {
		case <-other.added:
		case <-other.attemptEnded:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (a Attempt) mayRun(step string) bool {
	return step != recipe.StepProvision || !a.Spec.GetNoProvisioning()
}

// takeReport ignores a report that comes too late, or a second time.
func (im *Images) takeReport(base *kilnv1.Image, attempt Attempt, report *kilnv1.PrepareImageRequest) error {
	if report.GetReport() == nil {
		return nil
	}
	current, step := im.Furthest(base, attempt.Additions)
	added := report.GetAdded()
	if added != nil {
		defer im.endClaims(attempt)
	}
	switch {
	case !bytes.Equal(report.GetImage(), current.GetId()):
	case report.GetContents() != nil:
		return im.addContents(idOf(current), report.GetContents())
	case step != "" && added.GetStep() == step && attempt.mayRun(step):
		return im.addLayer(current, added, attempt.Additions)
	}
	return nil
}

// claim returns the claim of another attempt that still runs. Failing that, it gives the caller the claim if that is wanted.
func (im *Images) claim(key claimKey, attempt Attempt, wanted bool) (other *claim, isOwn bool) {
	im.mu.Lock()
	defer im.mu.Unlock()
	for key, c := range im.claims {
		select {
		case <-c.attemptEnded:
			delete(im.claims, key)
		default:
		}
	}
	if c := im.claims[key]; c != nil && c.attemptEnded != attempt.Ended {
		return c, false
	} else if c == nil && wanted {
		im.claims[key] = &claim{attempt.Ended, make(chan struct{})}
	}
	return nil, wanted
}

func (im *Images) endClaims(attempt Attempt) {
	im.mu.Lock()
	defer im.mu.Unlock()
	for key, c := range im.claims {
		if c.attemptEnded == attempt.Ended {
			close(c.added)
			delete(im.claims, key)
		}
	}
}

// SendLayer writes a layer from an offset on. The layer must be one of the job's image, or of an image that is derived from that.
func (im *Images) SendLayer(w io.Writer, job *kilnv1.JobImage, request *kilnv1.FetchLayerRequest) error {
	id, _ := blob.Parse(request.GetImage())
	im.mu.Lock()
	record := im.byID[id]
	isJobs := record != nil && bytes.Equal(im.baseOf(record).GetId(), job.GetId())
	im.mu.Unlock()
	if !isJobs || int(request.GetLayer()) >= len(record.GetLayers()) {
		return refusal.New(refusal.NotFound, "this attempt's image has no such layer")
	}
	digest := blob.Digest(record.GetLayers()[request.GetLayer()].GetDigest())
	err := blob.Copy(&skippingWriter{w, request.GetOffset()}, im.Content.Blobs, digest)
	if errtype.Is[*blob.MismatchError](err) {
		im.Log.Error("damaged layer discarded", zap.Stringer("blob", digest), zap.Error(im.Content.Discard(digest)))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return refusal.New(refusal.Unfit, "a layer of %s was damaged on the coordinator's disk; build again, which gets it anew", job.GetReference())
}

// baseOf returns the image that a record was first derived from, or the record itself. The caller holds the lock.
func (im *Images) baseOf(record *kilnv1.Image) *kilnv1.Image {
	for record.GetDerivation() != nil {
		record = im.byID[blob.Digest(record.GetDerivation().GetParent())]
	}
	return record
}

// skippingWriter drops the first bytes that are written to it.
type skippingWriter struct {
	io.Writer
	skip int64
}

func (w *skippingWriter) Write(p []byte) (int, error) {
	skipped := min(max(w.skip, 0), int64(len(p)))
	w.skip -= skipped
	n, err := w.Writer.Write(p[skipped:])
	return n + int(skipped), err
}
