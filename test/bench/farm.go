//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// farm is a coordinator and perhaps an agent: processes of the real binary, which talk TLS on loopback.
type farm struct {
	binary, dir        string
	coordinator, agent *daemon
	// token is the admin's token, and conn is a connection that uses it.
	token transport.Token
	conn  *grpc.ClientConn
	// node is what the agent has found.
	node *kilnv1.Machine
}

// startFarm starts an empty coordinator and one agent. The caller must stop them.
func (l *lab) startFarm(ctx context.Context, agentFlags ...string) (*farm, error) {
	f, err := l.startCoordinator(ctx)
	if err != nil {
		return nil, err
	}
	if err := f.startAgent(ctx, agentFlags); err != nil {
		f.stop()
		return nil, err
	}
	return f, nil
}

// startCoordinator starts a farm that has no agent. The caller must stop it.
func (l *lab) startCoordinator(ctx context.Context, flags ...string) (*farm, error) {
	dir, err := os.MkdirTemp(l.dir, "farm")
	if err != nil {
		return nil, err
	}
	f := &farm{binary: l.binary, dir: dir}
	argv := slices.Concat([]string{f.binary, "server", "--data", f.path("server"), "--listen", "127.0.0.1:0"}, flags)
	if f.coordinator, err = (shell{}).start(ctx, f.path("server.log"), argv...); err != nil {
		return nil, err
	}
	if err := f.logIn(); err != nil {
		f.stop()
		return nil, err
	}
	return f, nil
}

func (f *farm) path(name string) string { return filepath.Join(f.dir, name) }

func (f *farm) logIn() error {
	if err := f.coordinator.await("coordinator listening"); err != nil {
		return err
	}
	text, err := os.ReadFile(f.path("server/admin.token"))
	if err != nil {
		return err
	}
	if f.token, err = transport.ParseToken(string(text)); err != nil {
		return err
	}
	f.conn, err = transport.Dial(f.token, "")
	return err
}

func (f *farm) startAgent(ctx context.Context, flags []string) (err error) {
	if f.agent, err = f.addAgent(ctx, "agent", append([]string{"--name", "bench"}, flags...)); err != nil {
		return err
	}
	return f.checkNode(ctx)
}

// addAgent returns an agent that has connected. Its files in the farm's directory are named after dir. The caller must stop it.
func (f *farm) addAgent(ctx context.Context, dir string, flags []string) (*daemon, error) {
	token, err := f.client().run(ctx, f.binary, "token", "create", "--role", "agent", "--name", dir)
	if err != nil {
		return nil, err
	}
	argv := slices.Concat([]string{f.binary, "agent", "--data", f.path(dir)}, flags)
	agent, err := (shell{env: []string{"KILN_TOKEN=" + string(token)}}).start(ctx, f.path(dir+".log"), argv...)
	if err != nil {
		return nil, err
	}
	return agent, agent.await("\tconnected\t")
}

func (f *farm) checkNode(ctx context.Context) error {
	reply, err := kilnv1.NewNodeServiceClient(f.conn).ListNodes(ctx, &kilnv1.ListNodesRequest{})
	if err != nil {
		return err
	} else if len(reply.GetNodes()) == 0 {
		return errors.New("the agent has connected, but is not listed")
	}
	f.node = reply.GetNodes()[0].GetMachine()
	if f.node.GetUnsandboxed() != "" {
		return fmt.Errorf("the figures must include the sandbox, but %s", f.node.GetUnsandboxed())
	}
	return nil
}

// client returns a shell in which kiln runs as the farm's admin, with an empty stat cache.
func (f *farm) client() shell {
	return shell{dir: f.dir, env: []string{"KILN_TOKEN=" + f.token.Text(), "KILN_HOME=" + f.path("home")}}
}

func (f *farm) stop() {
	if f.conn != nil {
		_ = f.conn.Close()
	}
	f.agent.stop()
	f.coordinator.stop()
}
