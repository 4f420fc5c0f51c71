package job

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/agent/internal/jobenv"
)

// DeviceLocks keeps an attempt from using a device that another attempt still uses.
// The coordinator assigns a device again as soon as it has given up on the earlier attempt. It is safe for concurrent use.
type DeviceLocks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

// tryLock locks all of the devices. If one is busy, it locks none, and returns a channel that closes when that one is free.
func (l *DeviceLocks) tryLock(ids []string) (busy <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(ids, func(id string) bool { return l.held[id] != nil }); i >= 0 {
		return l.held[ids[i]]
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	for _, id := range ids {
		l.held[id] = make(chan struct{})
	}
	return nil
}

func (l *DeviceLocks) unlock(ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if released := l.held[id]; released != nil {
			close(released)
			delete(l.held, id)
		}
	}
}

func (l *DeviceLocks) lock(ctx context.Context, ids []string, waiting func()) error {
	for busy := l.tryLock(ids); busy != nil; busy = l.tryLock(ids) {
		waiting()
		select {
		case <-busy:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// holdDevices returns when the job has its devices to itself.
func (j *Job) holdDevices(ctx context.Context) (release func(), err error) {
	ids, present := jobenv.IDsOf(j.env.Devices()), jobenv.IDsOf(slices.Concat(j.Node.Machine.GetGpus(), j.Node.Machine.GetRdmaDevices()))
	for _, device := range j.env.Devices() {
		if !slices.Contains(present, device.GetId()) {
			return nil, fmt.Errorf("the node no longer has the device %s", device.GetId())
		}
		j.log.Notef("device: %s", strings.TrimSpace(device.GetId()+" "+device.GetModel()))
	}
	if len(j.Assignment.GetGpus()) > 0 {
		j.Node.Host.PrepareGPUs(ctx)
	}
	err = j.Node.Devices.lock(ctx, ids, sync.OnceFunc(func() { j.log.Notef("waiting for an earlier job to let go of a device") }))
	return func() { j.Node.Devices.unlock(ids) }, err
}
