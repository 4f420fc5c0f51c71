// Package client wraps the API for the command line. It has the operations that take several calls or must survive a lost connection.
package client

import (
	"context"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Client is a connection to one coordinator.
type Client struct {
	kilnv1.FarmServiceClient
	kilnv1.BuildServiceClient
	kilnv1.RecordServiceClient
	kilnv1.BlobServiceClient
	kilnv1.RecipeServiceClient
	kilnv1.GuardServiceClient
	kilnv1.SecretServiceClient
	kilnv1.NodeServiceClient
	kilnv1.ImageServiceClient
	kilnv1.TokenServiceClient
	kilnv1.PoolServiceClient
	kilnv1.AdminServiceClient
	kilnv1.ShellServiceClient
	kilnv1.LabServiceClient
	kilnv1.DashboardServiceClient
	kilnv1.ReleaseServiceClient

	// Address is the coordinator's.
	Address string
	// ReconnectTimeout is how long to wait for a coordinator that has answered before and is now unreachable.
	ReconnectTimeout time.Duration
	// OnDisconnect, if set, is called when that wait begins.
	OnDisconnect func()

	conn     *grpc.ClientConn
	answered atomic.Bool
	seen     seenBuilds
}

// Dial returns a client. It does no I/O: the first call connects.
func Dial(token transport.Token, jumpHost string) (*Client, error) {
	conn, err := transport.Dial(token, jumpHost)
	if err != nil {
		return nil, err
	}
	return &Client{
		Address: token.Address, ReconnectTimeout: 10 * time.Minute, conn: conn, seen: seenBuilds{createdAt: map[uint64]time.Time{}},

		AdminServiceClient:     kilnv1.NewAdminServiceClient(conn),
		BlobServiceClient:      kilnv1.NewBlobServiceClient(conn),
		BuildServiceClient:     kilnv1.NewBuildServiceClient(conn),
		DashboardServiceClient: kilnv1.NewDashboardServiceClient(conn),
		FarmServiceClient:      kilnv1.NewFarmServiceClient(conn),
		GuardServiceClient:     kilnv1.NewGuardServiceClient(conn),
		ImageServiceClient:     kilnv1.NewImageServiceClient(conn),
		LabServiceClient:       kilnv1.NewLabServiceClient(conn),
		NodeServiceClient:      kilnv1.NewNodeServiceClient(conn),
		PoolServiceClient:      kilnv1.NewPoolServiceClient(conn),
		RecipeServiceClient:    kilnv1.NewRecipeServiceClient(conn),
		RecordServiceClient:    kilnv1.NewRecordServiceClient(conn),
		ReleaseServiceClient:   kilnv1.NewReleaseServiceClient(conn),
		SecretServiceClient:    kilnv1.NewSecretServiceClient(conn),
		ShellServiceClient:     kilnv1.NewShellServiceClient(conn),
		TokenServiceClient:     kilnv1.NewTokenServiceClient(conn),
	}, nil
}

// Close ends the connection, and the ssh that carries it.
func (c *Client) Close() { _ = c.conn.Close() }

// Farm describes the coordinator.
func (c *Client) Farm(ctx context.Context) (*kilnv1.GetFarmResponse, error) {
	farm, err := c.GetFarm(ctx, &kilnv1.GetFarmRequest{})
	c.answered.CompareAndSwap(false, err == nil)
	return farm, err
}

// Build returns one build.
func (c *Client) Build(ctx context.Context, id uint64) (*kilnv1.Build, error) {
	reply, err := c.GetBuild(ctx, &kilnv1.GetBuildRequest{Id: id})
	c.answered.CompareAndSwap(false, err == nil)
	return reply.GetBuild(), c.seen.check(id, reply.GetBuild(), err)
}

// withReconnect calls try again each time a lost connection is back. It does not wait for a coordinator that has never answered.
func (c *Client) withReconnect(ctx context.Context, try func() error) error {
	for {
		err := try()
		if status.Code(err) != codes.Unavailable || !c.answered.Load() || !c.awaitConnection(ctx) {
			return err
		}
	}
}

func (c *Client) awaitConnection(ctx context.Context) bool {
	if c.OnDisconnect != nil {
		c.OnDisconnect()
	}
	return c.awaitReady(ctx)
}

func (c *Client) awaitReady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.ReconnectTimeout)
	defer cancel()
	for state := c.conn.GetState(); state != connectivity.Ready; state = c.conn.GetState() {
		c.conn.Connect()
		if !c.conn.WaitForStateChange(ctx, state) {
			return false
		}
	}
	return true
}

var transportChatter = regexp.MustCompile(`connection error: desc = |transport: |Error while dialing: |dial (tcp|unix) \S+: (connect: )?|authentication handshake failed: |\\?"`)

// Unreachable puts gRPC's account of a failed connection into words for a user.
func (c *Client) Unreachable(cause string) string {
	next := "check that it runs, and that this machine can reach it; behind a jump host, use 'kiln login --ssh HOST'"
	if transport.IsUnix(c.Address) {
		next = "see 'kiln local status'"
	}
	return fmt.Sprintf("cannot reach the coordinator at %s: %s; %s", c.Address, transportChatter.ReplaceAllString(cause, ""), next)
}
