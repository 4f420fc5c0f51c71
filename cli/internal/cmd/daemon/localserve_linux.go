package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/agent"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/cli/internal/localfarm"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server"
)

const defaultLocalIdle = 30 * time.Minute

// serveLocal runs a coordinator and an agent in this process, until it is told to stop or has been idle for long.
func serveLocal(ctx context.Context, local localfarm.Farm) error {
	syscall.CloseOnExec(localfarm.ReadyFD)
	ready := os.NewFile(localfarm.ReadyFD, "ready")
	log, err := newLogger("info", "text")
	if err != nil {
		return err
	}
	release, err := local.Claim(ctx)
	if err != nil {
		return err
	}
	defer release()
	defer local.Withdraw()
	config := server.Config{DataDir: local.ServerDir(), Listen: local.Address(), Log: log, Registries: strings.Fields(strings.ReplaceAll(os.Getenv("KILN_REGISTRY"), ",", " ")),
		Retention: server.Retention{LogBytes: 1 << 30, BlobBytes: 10 << 30, ImageBytes: 20 << 30}}
	if user := os.Getenv("USER"); recipe.CheckName(user) == nil {
		config.AdminUser = user
	}
	coordinator, err := server.Open(ctx, config)
	if err != nil {
		return err
	}
	// The coordinator stops after the agent, so that it learns which jobs the agent stopped.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- coordinator.Serve(serving) }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = runLocalAgent(ctx, local, log, func() {
		_ = ready.Close()
		go stopWhenIdle(ctx, local, coordinator, stop)
	})
	stopServing()
	return errors.Join(err, <-served)
}

func runLocalAgent(ctx context.Context, local localfarm.Farm, log *zap.Logger, announced func()) error {
	admin, err := os.ReadFile(server.AdminTokenPath(local.ServerDir()))
	if err != nil {
		return err
	}
	status := localfarm.Status{Token: strings.TrimSpace(string(admin))}
	config := agent.Config{DataDir: local.AgentDir(), Name: "local", Personal: true, Server: local.Address(), Secrets: []string{local.Dir}, KeepSize: 20 << 30, Log: log}
	if config.Token, err = localAgentToken(ctx, local, &status); err != nil {
		return err
	}
	// The jobs are the user's own, so they may read the compilers and libraries in the home, but not a farm's token.
	if dir, _ := os.UserHomeDir(); disk.IsDir(dir) {
		config.Mounts = []string{dir}
	}
	if dirs, err := home.Find(); err == nil {
		config.Secrets = append(config.Secrets, dirs.Config)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var announceErr error
	config.Connected = sync.OnceFunc(func() {
		if announceErr = local.Announce(status.Token); announceErr != nil {
			fail(announceErr)
		} else {
			announced()
		}
	})
	return cmp.Or(agent.Run(ctx, config), announceErr)
}

func localAgentToken(ctx context.Context, local localfarm.Farm, admin *localfarm.Status) (string, error) {
	path := filepath.Join(local.ServerDir(), "agent.token")
	if text, err := os.ReadFile(path); err == nil {
		return string(text), nil
	}
	farm, err := admin.Dial()
	if err != nil {
		return "", err
	}
	defer farm.Close()
	const name = "local-agent"
	_, _ = farm.RevokeToken(ctx, &kilnv1.RevokeTokenRequest{Name: name}) // A start that was cut off may have made one.
	reply, err := farm.CreateToken(ctx, &kilnv1.CreateTokenRequest{Name: name, Role: kilnv1.Role_ROLE_AGENT})
	if err != nil {
		return "", err
	}
	return reply.GetText(), disk.Publish(path, []byte(reply.GetText()), 0o600)
}

func stopWhenIdle(ctx context.Context, local localfarm.Farm, coordinator *server.Server, stop func()) {
	idle, err := time.ParseDuration(os.Getenv("KILN_LOCAL_IDLE"))
	if err != nil || idle < time.Millisecond {
		idle = defaultLocalIdle
	}
	for ticks := time.Tick(min(idle/4, 10*time.Second)); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if coordinator.ActiveBuilds() > 0 || coordinator.OpenShells() > 0 || coordinator.Guards() > 0 {
			local.Touch()
		}
		if local.IdleFor() > idle {
			local.Withdraw()
			stop()
			return
		}
	}
}
