// Package agent runs jobs for a coordinator. It dials out, needs no root, and opens a port only while it takes part in a run.
package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/images"
	"github.com/kiln/kiln/agent/internal/installs"
	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/agent/internal/snapshots"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type agent struct {
	config         Config
	log            *zap.Logger
	node           *job.Node
	blobs          *blob.Store
	workspaces     *workspace.Pool
	snapshotStore  *snapshots.Store
	janitor        *janitor
	machineMonitor *machineMonitor
	nodeStatus     nodeStatus
	shellSandboxes shellSandboxes
	// instance identifies this process, so that the coordinator can tell a reconnect from a restart.
	instance string

	coordinator kilnv1.AgentServiceClient
	uploads     kilnv1.BlobServiceClient
	shells      kilnv1.ShellServiceClient

	running sync.WaitGroup
	mu      sync.Mutex
	// attempts has each attempt from its assignment until the coordinator has its result.
	attempts map[attemptID]*heldAttempt
	// recentTrees are source trees whose blobs are all in the local store.
	recentTrees []blob.Digest
	openShells  int
	// localAddress is the address by which the last session reached the coordinator.
	localAddress netip.Addr
	// lastBusy is when an attempt or a shell last ended, or the agent started.
	lastBusy time.Time
	// leaving is closed when the agent's allocation ends.
	leaving chan struct{}
}

// Run takes jobs until ctx ends, and then stops those that are running.
// It keeps trying while the coordinator is unreachable, and returns an error only if a retry cannot help.
func Run(ctx context.Context, config Config) error {
	config, err := config.withDefaults()
	if err != nil {
		return err
	}
	if err := dropRoot(ctx, config); err != nil {
		return err
	}
	unlock, err := claimDataDir(config.DataDir)
	if err != nil {
		return err
	}
	defer unlock()
	a, err := newAgent(ctx, config)
	if err != nil {
		return err
	}
	if config.Allocation != nil {
		return a.runInAllocation(ctx)
	}
	return a.run(ctx)
}

func (a *agent) run(ctx context.Context) error {
	member, err := loadMember(a.config, a.retry)
	if err == nil {
		err = member.ensureJoined(ctx)
	}
	if err != nil {
		return unlessDone(ctx, err)
	}
	unnamed := a.log
	for {
		a.log = unnamed.With(zap.String("node", member.Name))
		refusal := a.connectAs(ctx, member)
		if ctx.Err() != nil || a.config.Allocation != nil {
			return unlessDone(ctx, refusal)
		} else if err := member.recoverFrom(ctx, refusal); err != nil {
			return unlessDone(ctx, err)
		}
	}
}

func (a *agent) connectAs(ctx context.Context, member *member) error {
	credential, err := member.parseToken(member.Credential)
	if err != nil {
		return err
	}
	conn, err := transport.Dial(credential, "")
	if err != nil {
		return err
	}
	defer conn.Close()
	return a.serve(ctx, conn)
}

func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The caller asked for the end.
	}
	return err
}

func newAgent(ctx context.Context, config Config) (*agent, error) {
	a := &agent{config: config, log: config.Log, instance: rand.Text(), attempts: map[attemptID]*heldAttempt{}}
	a.janitor = &janitor{agent: a, floor: disk.Floor(config.DataDir, config.MinFree)}
	err := disk.RemoveAll(a.spoolDir())
	if err != nil {
		return nil, err
	}
	if a.blobs, err = blob.OpenStore(filepath.Join(config.DataDir, "blobs"), blob.Cache); err != nil {
		return nil, err
	}
	trees := tree.NewReader(a.blobs)
	if a.workspaces, err = workspace.OpenPool(filepath.Join(config.DataDir, "workspaces"), a.blobs, trees); err != nil {
		return nil, err
	}
	if a.snapshotStore, err = snapshots.OpenStore(a.workspaces, config.DataDir, a.janitor.floor); err != nil {
		return nil, err
	}
	if a.node, err = describeNode(ctx, config); err != nil {
		return nil, err
	}
	a.node.Blobs, a.node.Trees, a.node.Disk = a.blobs, trees, resources.Disk{Dir: config.DataDir, Floor: a.janitor.floor}
	a.machineMonitor = &machineMonitor{agent: a}
	if a.node.Installs, err = installs.Open(filepath.Join(config.DataDir, "installs"), trees); err != nil {
		return nil, err
	}
	a.nodeStatus.setMachine(a.node.Machine)
	if a.node.Images, err = images.Open(filepath.Join(config.DataDir, "images"), a.node.Disk, a.nodeStatus.setImages); err != nil {
		return nil, err
	}
	a.node.Images.MakeRoom = func(bytes int64) { a.janitor.evictUnused(ctx, bytes, false) }
	if a.node.Ccaches, err = ccache.Open(filepath.Join(config.DataDir, "ccache"), a.node.Sandbox.Enabled(), a.node.Host.CPUIdentity(), config.CcacheSize); err != nil {
		return nil, err
	}
	for _, fault := range a.node.Machine.GetFindings() {
		a.log.Warn("the node has a fault", zap.String("kind", fault.GetKind()), zap.String("summary", fault.GetSummary()), zap.String("remedy", fault.GetRemedy()))
	}
	if reason := a.node.Machine.GetUntraced(); reason != "" {
		a.log.Warn("steps cannot be traced, so every edit builds from nothing", zap.String("reason", reason))
	}
	if reason := a.node.Machine.GetOpenNetwork(); reason != "" {
		a.log.Warn("every job can use the network, so this node takes no pull requests", zap.String("reason", reason))
	}
	if reason := a.node.Machine.GetUnsandboxed(); reason != "" {
		a.log.Warn("jobs run without a sandbox, and can read and write all that this user can", zap.String("reason", reason))
		if strings.ContainsAny(config.DataDir, " \t#:$'\"") {
			return nil, fmt.Errorf("without a sandbox, jobs see the path %q, and configure and make cannot cope with it; "+
				"give --data a path with no space, quote or #:$", config.DataDir)
		}
	}
	return a, nil
}

func (a *agent) spoolDir() string { return filepath.Join(a.config.DataDir, "spool") }

var errShutdown = errors.New("was stopped with its agent")

// serve keeps a session open. When it ends, serve waits for the attempts to finish.
func (a *agent) serve(ctx context.Context, conn *grpc.ClientConn) error {
	a.coordinator, a.uploads = kilnv1.NewAgentServiceClient(conn), kilnv1.NewBlobServiceClient(conn)
	a.shells = kilnv1.NewShellServiceClient(conn)
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	tidying, stopTidying := context.WithCancel(ctx)
	a.janitor.judge()
	a.running.Go(func() { a.janitor.run(tidying) })
	a.machineMonitor.checkHealth(ctx)
	a.running.Go(func() { a.machineMonitor.run(tidying) })
	err := a.retry(ctx, "session", func() error { return a.session(ctx, lifetime) })
	stopTidying()
	a.endAllocation(lifetime, conn)
	a.mu.Lock()
	for _, attempt := range a.attempts {
		attempt.stop(errShutdown)
	}
	a.mu.Unlock()
	// Reporting that they were stopped lets the jobs go elsewhere at once.
	timer := time.AfterFunc(a.config.Grace+2*time.Second, end)
	defer timer.Stop()
	a.running.Wait()
	return err
}
