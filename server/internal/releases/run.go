package releases

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// verdict is why a release is not published. Any other error is a fault of the farm.
type verdict struct {
	state  kilnv1.State
	reason string
}

func (v *verdict) Error() string { return v.reason }

// driver is the work on one release.
type driver struct {
	*Manager
	release *kilnv1.Release
	// work ends when the release is cancelled.
	work context.Context
	stop context.CancelCauseFunc
}

// admit has Run drive a release. The caller holds mu.
func (d *Manager) admit(release *kilnv1.Release) {
	work, stop := context.WithCancelCause(context.Background())
	admitted := &driver{d, release, work, stop}
	d.drivers[release.GetName()], d.waiting = admitted, append(d.waiting, admitted)
	d.changed.Notify()
}

// Run drives the releases that are under way, until ctx ends. They go on at the next start.
func (d *Manager) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		changed := d.changed.Next()
		d.mu.Lock()
		for _, admitted := range d.waiting {
			running.Go(func() { admitted.run(ctx) })
		}
		d.waiting = nil
		d.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (d *driver) run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { d.stop(nil) })()
	err := d.drive(d.work)
	if ctx.Err() != nil {
		return
	}
	d.conclude(err)
	for err := d.finish(); err != nil; err = d.finish() {
		d.Log.Error("cannot record the end of a release", zap.String("release", d.release.GetName()), zap.Error(err))
		select {
		case <-time.After(d.RetryPause):
		case <-ctx.Done():
			return
		}
	}
	d.Log.Info("release ended", zap.String("release", d.release.GetName()), zap.String("state", d.release.GetState().Word()), zap.Error(err))
}

func (d *driver) conclude(err error) {
	r := d.release
	if r.State, r.FinishedAt = kilnv1.State_STATE_PASSED, timestamppb.Now(); err == nil {
		return
	}
	if cause := context.Cause(d.work); cause != nil {
		err = cause
	}
	r.State, r.Reason, r.Files, r.FileTree, r.KeyId = kilnv1.State_STATE_ERRORED, text(err.Error()), nil, nil, ""
	if v, ok := errors.AsType[*verdict](err); ok {
		r.State = v.state
	}
	for _, id := range r.OwnBuilds() {
		d.abandon(r.GetOwner(), id)
	}
}

// finish frees the name of a release that is not published.
func (d *driver) finish() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.save(d.release)
	if err == nil {
		delete(d.drivers, d.release.GetName())
	}
	return err
}

// abandon cancels a build that has become useless. At worst it runs to its end.
func (d *Manager) abandon(owner string, id uint64) {
	if _, err := d.Farm.Cancel(&kilnv1.Token{User: owner}, id); err != nil {
		d.Log.Warn("cannot cancel a release's build", zap.Uint64("build", id), zap.Error(err))
	}
}
