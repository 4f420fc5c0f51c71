package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kiln/kiln/agent/internal/spawn"
)

// Instance is a running sandbox with no command of its own. Its processes come and go through its client.
type Instance struct {
	*spawn.Client
	stop context.CancelFunc
	done chan struct{}
	// exit and err are set before done is closed.
	exit Exit
	err  error
}

// Open starts an instance with the files and the limits of p. It lasts until Close, or until ctx ends.
func (s *Sandbox) Open(ctx context.Context, p Process) (*Instance, error) {
	ctx, stop := context.WithCancel(ctx)
	instance, started := &Instance{stop: stop, done: make(chan struct{})}, make(chan *spawn.Client, 1)
	var said bytes.Buffer // Only bwrap and kiln's own program have this stream.
	p.Argv, p.Env, p.Output, p.Started = nil, nil, &said, func(client *spawn.Client) { started <- client }
	go func() {
		defer close(instance.done)
		if instance.exit, instance.err = s.Run(ctx, p); instance.err != nil {
			instance.err = fmt.Errorf("%w: %.500s", instance.err, strings.TrimSpace(said.String()))
		}
	}()
	select {
	case instance.Client = <-started:
		return instance, nil
	case <-instance.done:
		_, err := instance.Close()
		return nil, cmp.Or(err, spawn.ErrEnded)
	}
}

// Done returns a channel that is closed when the instance has ended, as it does past a cap.
func (i *Instance) Done() <-chan struct{} { return i.done }

// Close ends all of the instance's processes, and returns how it has ended. It may be called more than once.
func (i *Instance) Close() (Exit, error) {
	i.stop()
	<-i.done
	return i.exit, i.err
}
