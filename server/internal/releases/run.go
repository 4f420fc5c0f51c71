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

// driver builds and publishes one release.
type driver struct {
	*Manager
	release *kilnv1.Release
	// work ends when the release is cancelled.
	work context.Context
	stop context.CancelCauseFunc
}

// admit queues a release for Run to drive. The caller holds mu.
func (m *Manager) admit(release *kilnv1.Release) {
	work, stop := context.WithCancelCause(context.Background())
	admitted := &driver{m, release, work, stop}
	m.drivers[release.GetName()], m.waiting = admitted, append(m.waiting, admitted)
	m.changed.Notify()
}

// Run drives the releases that are under way, until ctx ends. They go on at the next start.
func (m *Manager) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		changed := m.changed.Next()
		m.mu.Lock()
		for _, admitted := range m.waiting {
			running.Go(func() { admitted.run(ctx) })
		}
		m.waiting = nil
		m.mu.Unlock()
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
	r.State, r.FinishedAt = kilnv1.State_STATE_PASSED, timestamppb.Now()
	if err == nil {
		return
	}
	if cause := context.Cause(d.work); cause != nil {
		err = cause
	}
	r.State, r.Reason, r.Files, r.FileTree, r.KeyId, r.PublicKey = kilnv1.State_STATE_ERRORED, text(err.Error()), nil, nil, "", ""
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

// abandon cancels a build that is no longer needed. If that fails, the build merely runs to its end.
func (m *Manager) abandon(owner string, id uint64) {
	if _, err := m.Farm.Cancel(&kilnv1.Token{User: owner}, id); err != nil {
		m.Log.Warn("cannot cancel a release's build", zap.Uint64("build", id), zap.Error(err))
	}
}
