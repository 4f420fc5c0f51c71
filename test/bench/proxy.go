//go:build linux

package main

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// proxy counts the bytes of TCP between a client and the coordinator, in both directions.
type proxy struct {
	listener net.Listener
	open     sync.WaitGroup
	bytes    atomic.Int64
}

// throughProxy runs use with a client whose traffic is counted.
func (f *farm) throughProxy(ctx context.Context, use func(client shell) error) (byteCount, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	p := &proxy{listener: listener}
	p.open.Go(func() { p.serve(ctx, f.token.Address) })
	client := f.client()
	client.env = append(client.env, "KILN_SERVER="+listener.Addr().String())
	err = use(client)
	_ = listener.Close()
	p.open.Wait()
	return byteCount(p.bytes.Load()), err
}

func (p *proxy) serve(ctx context.Context, address string) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		coordinator, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			_ = client.Close() // The client reports it.
			continue
		}
		p.open.Go(func() { p.relay(coordinator, client) })
		p.open.Go(func() { p.relay(client, coordinator) })
	}
}

func (p *proxy) relay(to, from net.Conn) {
	n, _ := io.Copy(to, from) // Either side's end is the connection's.
	p.bytes.Add(n)
	_ = to.Close()
}
