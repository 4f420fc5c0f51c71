package multinode

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A node that answers no ping for this long is lost.
const pingInterval, pingTimeout = 10 * time.Second, 20 * time.Second

// A node that misses its heartbeats for longestGap has stalled, and may have made the run fail.
const heartbeatInterval, longestGap = 400 * time.Millisecond, 3 * time.Second

// listen opens a port for one attempt, with a new key.
func listen(ctx context.Context, address netip.Addr) (net.Listener, tls.Certificate, *kilnv1.RunEndpoint, error) {
	public, private, _ := ed25519.GenerateKey(nil) // The system's source of randomness does not fail.
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	certificate := tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
	if err != nil {
		return nil, certificate, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(address, 0).String())
	if err != nil {
		return nil, certificate, nil, fmt.Errorf("%w; give the agent one of the node's addresses with --address", err)
	}
	endpoint := &kilnv1.RunEndpoint{Address: address.String(), Port: uint32(netip.MustParseAddrPort(listener.Addr().String()).Port()), PublicKey: public}
	endpoint.Interface, endpoint.Subnet = interfaceOf(address)
	return listener, certificate, endpoint, nil
}

// interfaceOf returns the name and the subnet of the interface that has an address. A loopback interface has all of its subnet's.
func interfaceOf(address netip.Addr) (name, subnet string) {
	all, _ := net.Interfaces() // Then MPI chooses by itself.
	for _, each := range all {
		addresses, _ := each.Addrs()
		for _, own := range addresses {
			if prefix, err := netip.ParsePrefix(own.String()); err == nil && (prefix.Addr() == address || address.IsLoopback() && prefix.Contains(address)) {
				return each.Name, prefix.Masked().String()
			}
		}
	}
	return "", ""
}

// ErrAddresses is no fault of one node.
var ErrAddresses = errors.New("start each agent with an --address at which the others reach it")

// checkAddresses refuses nodes that could not tell each other apart, or reach each other.
func checkAddresses(nodes []*kilnv1.RunNode) error {
	isLoopback := func(node *kilnv1.RunNode) bool { return net.ParseIP(node.GetEndpoint().GetAddress()).IsLoopback() }
	for i, node := range nodes {
		address := node.GetEndpoint().GetAddress()
		if twin := slices.IndexFunc(nodes[:i], func(other *kilnv1.RunNode) bool { return other.GetEndpoint().GetAddress() == address }); twin >= 0 {
			return fmt.Errorf("%s and %s both have the address %s; %w", nodes[twin].GetName(), node.GetName(), address, ErrAddresses)
		} else if isLoopback(node) && slices.ContainsFunc(nodes, func(other *kilnv1.RunNode) bool { return !isLoopback(other) }) {
			return fmt.Errorf("%s has the loopback address %s; %w", node.GetName(), address, ErrAddresses)
		}
	}
	return nil
}

// tlsFor accepts only a peer that has the key of one of the endpoints. The coordinator has vouched for those, so no CA is needed.
func tlsFor(certificate tls.Certificate, peers ...*kilnv1.RunEndpoint) credentials.TransportCredentials {
	return credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the key.
		VerifyConnection: func(state tls.ConnectionState) error {
			key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if key == nil || !slices.ContainsFunc(peers, func(peer *kilnv1.RunEndpoint) bool { return bytes.Equal(peer.GetPublicKey(), key) }) {
				return errors.New("the peer is not a node of this run")
			}
			return nil
		},
	})
}

func newServer(certificate tls.Certificate, nodes []*kilnv1.RunNode) *grpc.Server {
	var peers []*kilnv1.RunEndpoint
	for _, node := range nodes {
		peers = append(peers, node.GetEndpoint())
	}
	return grpc.NewServer(grpc.Creds(tlsFor(certificate, peers...)), grpc.ConnectionTimeout(pingTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}))
}

func dial(certificate tls.Certificate, peer *kilnv1.RunEndpoint) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+net.JoinHostPort(peer.GetAddress(), strconv.Itoa(int(peer.GetPort()))), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(tlsFor(certificate, peer)), grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}))
}
