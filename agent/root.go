package agent

import (
	"context"
	"errors"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/kiln/kiln/agent/internal/privilege"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
)

// dataEntries are the directories that an agent keeps in its data directory.
var dataEntries = []string{"blobs", "ccache", "failed", "identity", "images", "installs", "sdks", "shells", "spool", "workspaces"}

// dropRoot makes an agent that was started as root an ordinary user. As root, a job could read every file that the sandbox shows.
func dropRoot(ctx context.Context, config Config) error {
	if os.Geteuid() != 0 && config.User != "" {
		return misconfigured("--user is for an agent that is started as root; leave it out")
	} else if os.Geteuid() != 0 || config.Personal {
		return nil
	}
	user, err := privilege.Choose(config.User, config.DataDir)
	if errors.Is(err, privilege.ErrOnlyRoot) {
		config.Log.Warn("the agent stays root", zap.Error(err))
		return nil
	} else if err != nil {
		return misconfigured("--user: %v", err)
	}
	// An agent that is running must keep its files.
	release, err := claimDataDir(config.DataDir)
	if err != nil {
		return err
	}
	release()
	probe.Local().PrepareGPUs(ctx)
	sandbox.HandOverCgroup(user.UID, user.GID)
	paths := slices.Concat(config.Mounts, config.Rules, config.sdkDirs(), probe.Local().NamedSDKDirs())
	if err := privilege.Drop(privilege.Request{User: user, DataDir: config.DataDir, DataEntries: dataEntries, Paths: paths}); err != nil {
		return misconfigured("%v", err)
	}
	config.Log.Info("started as root, and now runs as another user", zap.Int("uid", user.UID))
	return nil
}
