package farm

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

const (
	lineInterval = 150 * time.Millisecond
	// A change to a node affects only the reasons of queued jobs, and a whole cluster may connect at once, so these changes are batched.
	nodeInterval = 250 * time.Millisecond
	// A queued job moves up without any change to its own build.
	outlookInterval = 5 * time.Second
)

// watcher is one call of Watch, and what it has sent.
type watcher struct {
	farm    *Farm
	request *kilnv1.WatchBuildRequest
	send    func(*kilnv1.WatchBuildResponse) error
	ticks   <-chan time.Time
	build   *kilnv1.Build
	lines   map[string][]byte
}

// Watch sends a build at each change until it has ended. Changes that come while send blocks are merged.
func (f *Farm) Watch(ctx context.Context, request *kilnv1.WatchBuildRequest, send func(*kilnv1.WatchBuildResponse) error) error {
	w := &watcher{farm: f, request: request, send: send, ticks: time.Tick(lineInterval)}
	for {
		nodesChanged := f.nodesChanged.Next()
		build, changed, err := f.follow(request.GetId())
		if err != nil {
			return err
		} else if changed == nil {
			return send(&kilnv1.WatchBuildResponse{Build: build, Now: timestamppb.Now()})
		}
		if !proto.Equal(build, w.build) {
			w.build, w.lines = build, w.lastLines()
			err = send(&kilnv1.WatchBuildResponse{Build: build, LastLines: w.lines, Now: timestamppb.Now()})
		}
		if err == nil {
			err = w.sendLinesUntil(ctx, changed, nodesChanged)
		}
		if err != nil {
			return err
		}
	}
}

func (w *watcher) hasJob(state kilnv1.State) bool {
	return slices.ContainsFunc(w.build.GetJobs(), func(j *kilnv1.Job) bool { return j.GetState() == state })
}

// sendLinesUntil returns when the build may have changed.
func (w *watcher) sendLinesUntil(ctx context.Context, changed, nodesChanged <-chan struct{}) error {
	var lineTicks, gathered <-chan time.Time
	if w.request.GetLastLines() && w.hasJob(running) {
		lineTicks = w.ticks
	}
	if w.hasJob(queued) {
		gathered = time.After(outlookInterval)
	}
	for {
		select {
		case <-lineTicks:
			if err := w.sendLines(); err != nil {
				return err
			}
		case <-nodesChanged:
			nodesChanged, gathered = nil, time.After(nodeInterval)
		case <-gathered:
			return nil
		case <-changed:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w *watcher) sendLines() error {
	lines := w.lastLines()
	if maps.EqualFunc(lines, w.lines, bytes.Equal) {
		return nil
	}
	w.lines = lines
	return w.send(&kilnv1.WatchBuildResponse{LastLines: lines, Now: timestamppb.Now()})
}

// lastLines returns the last line of each running job, if the caller wants them.
func (w *watcher) lastLines() map[string][]byte {
	if !w.request.GetLastLines() {
		return nil
	}
	const widestTerminal, tailBytes = 400, 16 << 10
	lines := map[string][]byte{}
	for name, log := range w.farm.runningLogs(w.request.GetId()) {
		tail, _ := log.Tail(tailBytes) // The line is only for show.
		tail = bytes.TrimSpace(tail)
		line := tail[bytes.LastIndexAny(tail, "\r\n")+1:]
		lines[name] = line[:min(len(line), widestTerminal)]
	}
	return lines
}

func (f *Farm) runningLogs(id uint64) map[string]*store.Log {
	f.mu.Lock()
	defer f.mu.Unlock()
	logs := map[string]*store.Log{}
	if b := f.builds[id]; b != nil {
		for _, j := range b.jobs {
			if j.log != nil {
				logs[j.record.GetName()] = j.log
			}
		}
	}
	return logs
}
