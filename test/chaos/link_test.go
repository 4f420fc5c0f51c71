package chaos

import (
	"context"
	"net"
	"sync"
)

// link is a proxy on loopback: the network between the coordinator and one agent, or the clients.
type link struct {
	listener net.Listener

	mu sync.Mutex
	// target is empty while there is no coordinator.
	target string
	conns  map[net.Conn]bool
	// Nothing passes while there are holes, not even a connection's end.
	holes  int
	mended *sync.Cond
}

func listen(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err == nil {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
	}
	return listener, err
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go serve(conn)
	}
}

func newLink(ctx context.Context) (*link, error) {
	listener, err := listen(ctx)
	if err != nil {
		return nil, err
	}
	k := &link{listener: listener, conns: map[net.Conn]bool{}}
	k.mended = sync.NewCond(&k.mu)
	go acceptAll(listener, func(conn net.Conn) { k.serve(ctx, conn) })
	return k, nil
}

func (k *link) address() string { return k.listener.Addr().String() }

func (k *link) serve(ctx context.Context, near net.Conn) {
	defer near.Close()
	target := k.awaitMended()
	if target == "" {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	k.change(func() { k.conns[near], k.conns[far] = true, true })
	go k.relay(near, far)
	k.relay(far, near)
}

func (k *link) relay(to, from net.Conn) {
	buffer := make([]byte, 16<<10)
	for {
		n, readErr := from.Read(buffer)
		k.awaitMended()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			_ = to.Close()
			k.change(func() { delete(k.conns, to) })
			return
		}
	}
}

// awaitMended returns the target.
func (k *link) awaitMended() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.holes > 0 {
		k.mended.Wait()
	}
	return k.target
}

func (k *link) change(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
	k.mended.Broadcast()
}

func (k *link) leadTo(target string) { k.change(func() { k.target = target }) }
func (k *link) openHole()            { k.change(func() { k.holes++ }) }
func (k *link) closeHole()           { k.change(func() { k.holes-- }) }

// cut ends the connections, and loses what a hole has held back.
func (k *link) cut() {
	k.change(func() {
		for conn := range k.conns {
			_ = conn.Close()
		}
	})
}
