package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/kiln/kiln/internal/transport"
)

// The names of daemons, and of links.
const (
	coordinator = "coordinator"
	clients     = "clients"
	// control is the test's own link, which no fault touches.
	control     = "control"
	unsandboxed = "bare"
)

var agents = []string{"boxed1", "boxed2", unsandboxed}

// patience only turns a hang into a failure. It counts from the last build that ended.
const patience = 2 * time.Minute

// lab is a farm of real processes. When ctx ends they are killed, and every wait returns.
type lab struct {
	ctx        context.Context
	abort      context.CancelCauseFunc
	watchdog   *time.Timer
	background sync.WaitGroup

	dir     string
	lease   time.Duration
	history *history
	witness *witness
	daemons map[string]*daemon
	links   map[string]*link
	admin   transport.Token
	control *grpc.ClientConn
}

func newLab(ctx context.Context, dir string, lease time.Duration, h *history) *lab {
	l := &lab{dir: dir, lease: lease, history: h, daemons: map[string]*daemon{}, links: map[string]*link{}}
	l.ctx, l.abort = context.WithCancelCause(ctx)
	l.watchdog = time.AfterFunc(patience, func() { l.abort(fmt.Errorf("no build has ended for %v", patience)) })
	return l
}

func (l *lab) path(names ...string) string { return filepath.Join(l.dir, filepath.Join(names...)) }

func (l *lab) close() {
	l.watchdog.Stop()
	l.abort(nil)
	l.background.Wait()
	for name := range l.daemons {
		_ = syscall.Unmount(l.path(name), syscall.MNT_DETACH)
	}
	if l.witness != nil {
		for pid := range l.witness.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func (l *lab) await(condition func() bool) { await(l.ctx, condition) }

func await(ctx context.Context, condition func() bool) {
	for ctx.Err() == nil && !condition() {
		sleep(ctx, 40*time.Millisecond)
	}
}

func sleep(ctx context.Context, span time.Duration) {
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
}

func (l *lab) start() (err error) {
	if l.witness, err = newWitness(l.ctx); err != nil {
		return err
	}
	l.background.Go(func() { l.witness.countRuns(l.history) })
	for _, name := range append([]string{clients, control}, agents...) {
		if l.links[name], err = newLink(l.ctx); err != nil {
			return err
		}
	}
	if err := l.startCoordinator(); err != nil {
		return err
	}
	return l.startAgents()
}

func (l *lab) startCoordinator() error {
	// Trees and artifacts are soon due, so that a prune has something to remove next to what is in use.
	l.daemons[coordinator] = &daemon{lab: l, name: coordinator, args: []string{"server", "--data", l.path(coordinator),
		"--listen", "127.0.0.1:0", "--lease", l.lease.String(), "--keep-sources", "1s", "--keep-artifacts", "1s", "--min-free", "1MiB"}}
	if err := l.mountDisk(coordinator, 512); err != nil {
		return err
	} else if err := l.launchCoordinator(); err != nil {
		return err
	}
	text, err := os.ReadFile(l.path(coordinator, "admin.token"))
	if err == nil {
		l.admin, err = transport.ParseToken(string(text))
	}
	if err == nil {
		l.control, err = l.dial(control)
	}
	return err
}

var listening = regexp.MustCompile(`coordinator listening.*"advertise": "([^"]+)"`)

// launchCoordinator has the links lead to a new port, since another test may have taken the last one.
func (l *lab) launchCoordinator() error {
	d := l.daemons[coordinator]
	before, _ := os.ReadFile(d.logPath())
	if err := d.start(); err != nil {
		return err
	}
	l.await(func() bool {
		log, _ := os.ReadFile(d.logPath())
		match := listening.FindSubmatch(log[min(len(before), len(log)):])
		if match != nil {
			l.leadLinksTo(string(match[1]))
		}
		return match != nil
	})
	return context.Cause(l.ctx)
}

func (l *lab) leadLinksTo(address string) {
	for _, k := range l.links {
		k.leadTo(address)
	}
}

// dial returns a connection whose calls wait for it.
func (l *lab) dial(link string) (*grpc.ClientConn, error) {
	token := l.admin
	token.Address = l.links[link].address()
	conn, err := transport.Dial(token, "", grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	if err == nil {
		context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}
