package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/agent/internal/images"
	"github.com/kiln/kiln/agent/internal/layers"
	"github.com/kiln/kiln/agent/internal/provision"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// errServerUnreachable is no verdict, since another node may reach the server. Nor is it a fault of a node that has no internet.
var errServerUnreachable = errors.New("could not reach a package mirror or another server; the log says which. " +
	"If only some nodes have internet, build once on one of those with --node")

// prepareImage does what the coordinator asks for until the job's image is ready, and then has the pass run in it.
func (p *pass) prepareImage(ctx context.Context) error {
	j := p.job
	task, err := p.nextImageTask(ctx, &kilnv1.PrepareImageRequest{})
	for err == nil {
		p.markReused(task.GetImage().GetSteps())
		var image *images.Held
		if image, err = p.holdImage(ctx, task.GetImage()); err != nil {
			break
		}
		switch record := task.GetImage(); {
		case task.GetReady() != nil:
			p.enterImage(image, task)
			return nil
		case task.GetRunStep() != "":
			task, err = p.addLayer(ctx, task.GetRunStep(), record, image)
		default:
			var contents *kilnv1.ImageContents
			j.hasRunProcess = true
			if contents, err = provision.Inspect(ctx, p.env, record, image.Image); err == nil {
				task, err = p.nextImageTask(ctx, &kilnv1.PrepareImageRequest{Image: record.GetId(), Report: &kilnv1.PrepareImageRequest_Contents{Contents: contents}})
			}
		}
		image.Release()
	}
	if errtype.Is[*layers.InvalidError](err) {
		return &PermanentError{Reason: strings.ToValidUTF8(err.Error(), "?")}
	}
	return err
}

// markReused ends the steps whose layers another job has made.
func (p *pass) markReused(steps []string) {
	for _, name := range steps {
		if step := p.step(name); step.GetState() == kilnv1.StepState_STEP_STATE_PENDING {
			p.endWithoutProcess(step, kilnv1.StepState_STEP_STATE_REUSED, "")
		}
	}
}

func (p *pass) nextImageTask(ctx context.Context, report *kilnv1.PrepareImageRequest) (task *kilnv1.PrepareImageResponse, err error) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		task, err = p.job.Farm.PrepareImage(ctx, report)
	}()
	select {
	case <-answered:
	case <-time.After(2 * time.Second):
		p.job.log.Notef("waiting for another job, which adds the same to the image")
		<-answered
	}
	return task, cmp.Or(context.Cause(ctx), err)
}

func (p *pass) describeImage(record *kilnv1.Image) *kilnv1.NodeImage {
	description := &kilnv1.NodeImage{Id: record.GetId(), Title: record.Title(), Arch: record.GetArch()}
	if record.GetDerivation() != nil {
		description.Base = p.env.Assignment.GetImage().GetId()
	}
	return description
}

// holdImage unpacks an image, unless the node has it.
func (p *pass) holdImage(ctx context.Context, record *kilnv1.Image) (*images.Held, error) {
	j := p.job
	defer j.overhead.sync.start()()
	image, err := j.Node.Images.Provide(ctx, p.describeImage(record), func(root string) (int64, error) {
		j.log.Notef("unpacking the image %s (%s)", record.Title(), humanize.IBytes(uint64(record.Size())))
		return j.Node.Images.Unpack(root, record, func(w io.Writer, layer int) error { return j.Farm.FetchLayer(ctx, w, record.GetId(), layer) })
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("unpacking the image %s: %w", record.Title(), err))
	}
	return image, nil
}

// addLayer runs packages or provision in a copy of an image, reports the changes, and returns the next task.
func (p *pass) addLayer(ctx context.Context, name string, parent *kilnv1.Image, image *images.Held) (*kilnv1.PrepareImageResponse, error) {
	j := p.job
	dir, remove, err := j.Node.Images.Scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	step := &provision.Step{Name: name, Env: p.env, Tracing: j.Node.Tracing, Dir: dir}
	if err := p.runImageStep(ctx, step, parent, image); err != nil {
		return nil, err
	}
	added, size, err := step.Pack(ctx)
	if err == nil {
		err = j.Farm.UploadLayer(ctx, step, blob.Digest(added.GetLayer().GetDigest()))
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("keeping what %s has added: %w", name, err))
	} else if added.GetReads().GetEverything() {
		j.log.Notef("it is not known which files of the tree %s reads, so it runs again after any edit", name)
	}
	next, err := p.nextImageTask(ctx, &kilnv1.PrepareImageRequest{Image: parent.GetId(), Report: &kilnv1.PrepareImageRequest_Added{Added: added}})
	if all := next.GetImage().GetLayers(); len(all) == len(parent.GetLayers())+1 && bytes.Equal(all[len(all)-1].GetDigest(), added.GetLayer().GetDigest()) {
		// The copy is that very image, so it need not be unpacked.
		made, err := j.Node.Images.Provide(ctx, p.describeImage(next.GetImage()), func(root string) (int64, error) { return size, os.Rename(step.Root(), root) })
		if err != nil {
			return nil, err
		}
		made.Release()
	}
	return next, err
}

func (p *pass) runImageStep(ctx context.Context, step *provision.Step, parent *kilnv1.Image, image *images.Held) error {
	// Only the first build waits for these steps, so they must not use up the time of the others.
	const shortestLimit = 2 * time.Hour
	jobs := p.timeout
	p.timeout = timeout{limit: max(shortestLimit, p.env.Spec.GetTimeout().AsDuration())}
	defer func() { p.timeout = jobs }()
	if err := p.job.Node.Images.CheckRoom(image.Bytes); err != nil {
		return fmt.Errorf("copying the image: %w", err)
	}
	process, err := step.Prepare(ctx, parent, image.Image)
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("copying the image: %w", err))
	}
	h := &host{pass: p, step: p.step(step.Name), isOutsideWorkspace: true}
	err = h.Execute(ctx, warm.Launch{Process: process, Run: step.Run})
	if verdict.IsFailure(err) && step.FailedOnNetwork(h.step.GetExitCode()) {
		h.step.State, h.step.Reason = kilnv1.StepState_STEP_STATE_SKIPPED, "it could not reach a server"
		return fmt.Errorf("%s %w", step.Name, errServerUnreachable)
	}
	return err
}

// enterImage has the rest of the pass run in the image, which stays on the node until the job has ended.
func (p *pass) enterImage(image *images.Held, task *kilnv1.PrepareImageResponse) {
	j, record := p.job, task.GetImage()
	j.images = append(j.images, image)
	p.env, p.image = p.env.WithImage(record, image.Image, task.GetReady()), task
	j.result.Toolchain, j.result.Sdks, j.result.AddedLayers = p.env.Machine.GetTools(), p.env.Assignment.GetSdks(), nil
	for _, layer := range record.GetLayers()[len(record.GetLayers())-len(record.GetSteps()):] {
		j.result.AddedLayers = append(j.result.AddedLayers, layer.GetDigest())
	}
	for _, sdk := range j.result.GetSdks() {
		j.log.Watch(sdk.GetPath())
	}
	j.log.Notef("image: %s (%s)", j.Assignment.GetImage().Pinned(), p.env.Machine.GetOs())
	if arch := j.Assignment.GetEmulate(); arch != "" {
		j.log.Notef("%s is emulated, with qemu-user", arch)
	}
}
