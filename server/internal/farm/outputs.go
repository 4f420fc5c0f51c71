package farm

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// namedJob refuses a build of which retention has removed what is wanted.
func (f *Farm) namedJob(id uint64, name, wanted string, isRemoved func(*kilnv1.Removed) bool) (*kilnv1.Job, int, error) {
	build, err := f.Build(id)
	if err != nil {
		return nil, 0, err
	} else if isRemoved(build.GetRemoved()) {
		return nil, 0, refusal.New(refusal.NotFound, "the %s of build %d are no longer kept; 'kiln retry' may make them anew, and 'kiln pin' keeps a build", wanted, id)
	}
	index := slices.IndexFunc(build.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == name })
	if index < 0 {
		return nil, 0, refusal.New(refusal.NotFound, "build %d has no job %q; 'kiln show %d' lists them", id, name, id)
	}
	return build.GetJobs()[index], index, nil
}

// ReadLog sends an attempt's log from an offset.
func (f *Farm) ReadLog(ctx context.Context, request *kilnv1.ReadLogRequest, send func(offset int64, data []byte) error) error {
	record, index, err := f.namedJob(request.GetId(), request.GetJob(), "logs", (*kilnv1.Removed).GetLogs)
	if err != nil {
		return err
	}
	number := request.GetAttempt()
	if number < 1 || int(number) > len(record.GetAttempts()) {
		return refusal.New(refusal.NotFound, "%s has no attempt %d; it has had %d", record.GetName(), number, len(record.GetAttempts()))
	}
	ref := &kilnv1.AttemptRef{BuildId: request.GetId(), Job: uint32(index), Attempt: number}
	log := f.logOf(record.GetAttempts()[number-1].GetNode(), ref)
	return log.Read(ctx, max(0, request.GetOffset()), request.GetFollow(), transport.ChunkSize, send)
}

func (f *Farm) logOf(node string, ref *kilnv1.AttemptRef) *store.Log {
	f.mu.Lock()
	defer f.mu.Unlock()
	if j := f.runningJob(node, ref); j != nil {
		return j.log
	}
	return f.Store.EndedLog(ref)
}

// SendOutputs sends the blobs of a job's installed tree, of its artifacts and of what it uses.
func (f *Farm) SendOutputs(id uint64, job string, send func([]byte) error) error {
	record, _, err := f.namedJob(id, job, "outputs", (*kilnv1.Removed).GetOutputs)
	if err != nil {
		return err
	}
	result := record.LastAttempt().GetResult()
	fields := [][]byte{result.GetInstalledTree(), result.GetArtifactTree()}
	for _, use := range record.GetUses() {
		fields = append(fields, use.GetInstalledTree())
	}
	roots, err := parseTrees(fields...)
	if err != nil {
		return err
	}
	return f.sendTrees(roots, nil, send)
}

// parseTrees leaves out the fields that name no tree.
func parseTrees(fields ...[]byte) ([]blob.Digest, error) {
	return blob.ParseAll(slices.DeleteFunc(fields, func(field []byte) bool { return len(field) == 0 }))
}

// sendTrees leaves out what the trees in have share with them.
func (f *Farm) sendTrees(roots, have []blob.Digest, send func([]byte) error) (err error) {
	var digests []blob.Digest
	for i := 0; i < len(roots) && err == nil; i++ {
		var more []blob.Digest
		more, err = f.trees.Blobs(roots[i], have...)
		digests = append(digests, more...)
	}
	if err == nil {
		err = transport.SendBlobs(send, f.Blobs, digests)
	}
	return f.explainDamage(err, digests)
}

// explainDamage passes on the error of sending blobs, unless that says that one is damaged or gone.
func (f *Farm) explainDamage(err error, digests []blob.Digest) error {
	if damaged, ok := errors.AsType[*blob.MismatchError](err); ok {
		f.discardDamaged(append(digests, damaged.Digest))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.verifier.Forget()
	return refusal.New(refusal.Unfit, "a file was damaged on the coordinator's disk; build again, which sends it anew")
}

// discardDamaged has the next tree that holds such a blob send it again. Damage seldom comes alone.
func (f *Farm) discardDamaged(suspects []blob.Digest) {
	for _, d := range suspects {
		if _, damaged := errors.AsType[*blob.MismatchError](blob.Copy(io.Discard, f.Blobs, d)); damaged {
			f.Log.Error("damaged blob discarded", zap.Stringer("blob", d), zap.Error(f.Blobs.Remove(d)))
		}
	}
}

// ReceiveBlobs stores a blob stream.
func (f *Farm) ReceiveBlobs(stream io.Reader) error {
	const roomForDirectories = 1 << 30
	err := f.Blobs.Receive(whileThereIsRoom{stream, f}, f.Limits.GetTreeBytes()+roomForDirectories)
	if errors.Is(err, blob.ErrTooLarge) {
		return refusal.New(refusal.Invalid, "the upload is past the limit of %s for a tree", humanize.IBytes(uint64(f.Limits.GetTreeBytes())))
	}
	return err
}
