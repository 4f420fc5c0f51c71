package transport

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

const (
	unixScheme    = "unix:"
	maxSocketPath = 100
)

// UnixAddress returns the address of a Unix socket.
func UnixAddress(path string) string { return unixScheme + path }

// IsUnix reports whether an address is that of a Unix socket, which needs no TLS.
func IsUnix(address string) bool { return strings.HasPrefix(address, unixScheme) }

// Listen listens on HOST:PORT or unix:PATH. A socket that an earlier process left at PATH is replaced.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(address, unixScheme)
	if !isSocket {
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return withShortPath(path, func(short string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(short == path)
		return listener, nil
	})
}

func dialUnix(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
}

// withShortPath calls use with a path to the socket that is short enough for the kernel. A long path is reached through a
// descriptor of its directory.
func withShortPath[T any](path string, use func(short string) (T, error)) (T, error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return *new(T), err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
