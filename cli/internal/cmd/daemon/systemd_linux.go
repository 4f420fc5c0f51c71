package daemon

import (
	"context"
	"net"
	"os"
)

// tellSystemdReady lets `systemctl start` return, for a unit of Type=notify. Elsewhere it does nothing.
func tellSystemdReady(ctx context.Context) error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write([]byte("READY=1"))
	return err
}
