package transport

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// ServerName is the TLS server name that kiln's own clients ask for. It selects the certificate of the coordinator's own CA,
// and works whatever address is dialled, as behind a jump host.
const ServerName = "coordinator.kiln.invalid"

// The two sides' keepalive settings must agree, or the coordinator drops clients for pinging too often.
const (
	pingInterval    = 20 * time.Second
	minPingInterval = 10 * time.Second
	pingTimeout     = 20 * time.Second
)

// maxMessage leaves room for a page of builds.
const maxMessage = 64 << 20

// ServerOptions returns the keepalive settings for the coordinator that match those of Dial.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
	}
}

// Dial prepares a connection to the token's coordinator, through the ssh jump host if one is given.
// It connects on first use, and again after each loss.
func Dial(token Token, jumpHost string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	security := credentials.NewTLS(pinnedTLS(token.CAHash))
	connectTimeout := 8 * time.Second
	connect := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", token.Address)
	}
	if path, isSocket := strings.CutPrefix(token.Address, unixScheme); isSocket {
		security = insecure.NewCredentials()
		connect = func(ctx context.Context, _ string) (net.Conn, error) { return dialUnix(ctx, path) }
	} else if _, _, err := net.SplitHostPort(token.Address); err != nil {
		return nil, fmt.Errorf("the coordinator's address must be HOST:PORT, not %q", token.Address)
	} else if jumpHost != "" {
		connectTimeout = 2 * time.Minute // ssh may ask for a password.
		connect = func(context.Context, string) (net.Conn, error) { return dialSSH(jumpHost, token.Address) }
	}
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 100*time.Millisecond, 3*time.Second
	// With its own dialer, gRPC neither asks DNS for a service config nor uses the cluster's web proxy.
	return grpc.NewClient("passthrough:///"+ServerName, append([]grpc.DialOption{
		grpc.WithContextDialer(connect),
		grpc.WithTransportCredentials(security),
		grpc.WithPerRPCCredentials(bearer(token.Text())),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout, PermitWithoutStream: true}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
	}, options...)...)
}

// pinnedTLS trusts one CA, which the coordinator sends at the end of its chain.
func pinnedTLS(caHash [sha256.Size]byte) *tls.Config {
	return &tls.Config{
		ServerName:         ServerName,
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks against the pinned CA instead of the system's.
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			ca := chain[len(chain)-1]
			if sha256.Sum256(ca.Raw) != caHash {
				return errors.New("this is not the coordinator that made the token: its CA is another")
			}
			roots := x509.NewCertPool()
			roots.AddCert(ca)
			_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerName})
			return err
		},
	}
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because a Unix socket has no TLS. Dial uses TLS for every other address.
func (bearer) RequireTransportSecurity() bool { return false }
