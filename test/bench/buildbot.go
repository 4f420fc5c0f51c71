//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"
)

// buildbot is a master and a worker, as deploy/dev/buildbot runs them.
type buildbot struct {
	*daemon
	socket string
}

// startBuildbot takes each builder's command, by its name. The caller must stop it.
func (l *lab) startBuildbot(ctx context.Context, commands map[string]string) (*buildbot, error) {
	dir := filepath.Join(l.dir, "buildbot")
	argv := []string{"deploy/dev/buildbot", dir}
	for name, command := range commands {
		argv = append(argv, name+"="+command)
	}
	d, err := shell{}.start(ctx, dir+".log", argv...)
	if err != nil {
		return nil, err
	}
	for name := range commands {
		if err := d.await("Worker w1 attached to " + name); err != nil {
			d.stop()
			return nil, err
		}
	}
	return &buildbot{d, filepath.Join(dir, "control.sock")}, nil
}

func ask[Reply any](ctx context.Context, b *buildbot, request string) (reply Reply, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", b.socket)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err = fmt.Fprintln(conn, request); err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	return reply, err
}

// builds is a trial that queues count builds, and waits for all to succeed.
func (b *buildbot) builds(builder string, count int) trial {
	return func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		results, err := ask[[]int](ctx, b, fmt.Sprint("build ", builder, " ", count))
		if err == nil && !slices.Equal(results, make([]int, count)) {
			err = fmt.Errorf("the results of Buildbot's builds are %v", results)
		}
		return time.Since(start), err
	}
}

// checkLines fails unless the newest log has at least so many lines.
func (b *buildbot) checkLines(ctx context.Context, want int) error {
	lines, err := ask[int](ctx, b, "lines")
	if err == nil && lines < want {
		return fmt.Errorf("of %d lines, Buildbot has stored %d", want, lines)
	}
	return err
}
