// Package localfarm starts, finds and stops the private farm that a client without a login uses.
package localfarm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/transport"
)

// Farm is the directory of a local farm, which may be running or not.
type Farm struct{ Dir string }

// Status is what a running farm writes about itself. The file's modification time is when a client last used the farm.
type Status struct {
	PID   int    `json:"pid"`
	Stamp string `json:"stamp"`
	Token string `json:"token"`
}

// ServerDir is the coordinator's data directory.
func (f Farm) ServerDir() string { return filepath.Join(f.Dir, "server") }

// AgentDir is the agent's data directory.
func (f Farm) AgentDir() string { return filepath.Join(f.Dir, "agent") }

// Address is where the coordinator listens.
func (f Farm) Address() string { return transport.UnixAddress(filepath.Join(f.Dir, "socket")) }

// LogPath is where the farm's own messages go.
func (f Farm) LogPath() string { return filepath.Join(f.Dir, "farm.log") }

func (f Farm) statusPath() string { return filepath.Join(f.Dir, "status.json") }

// runLock is held by the farm's process for as long as that lives.
func (f Farm) runLock() *flock.Flock { return flock.New(filepath.Join(f.Dir, "run.lock")) }

// Running returns the status of a farm that is ready, or nil.
func (f Farm) Running() *Status {
	data, err := os.ReadFile(f.statusPath())
	var status Status
	if err != nil || json.Unmarshal(data, &status) != nil || status.PID <= 1 {
		return nil
	}
	lock := f.runLock()
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return nil
	}
	return &status
}

// Stop ends the farm, and waits until it has. It reports whether one was running.
func (f Farm) Stop(ctx context.Context) (bool, error) {
	status := f.Running()
	if status == nil {
		return false, nil
	}
	if err := syscall.Kill(status.PID, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
		return true, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	lock := f.runLock()
	defer lock.Close()
	if _, err := lock.TryRLockContext(ctx, 5*time.Millisecond); err != nil {
		return true, fmt.Errorf("the local farm, process %d, has not ended: %w; see %s", status.PID, err, f.LogPath())
	}
	return true, nil
}

// Claim makes this process the farm. It waits for an earlier one that is on its way out.
func (f Farm) Claim(ctx context.Context) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	lock := f.runLock()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("another local farm is using %s: %w", f.Dir, err)
	}
	return func() { _ = lock.Close() }, nil
}

// Announce tells clients that the farm is ready.
func (f Farm) Announce(token string) error {
	data, err := json.Marshal(Status{PID: os.Getpid(), Stamp: os.Getenv(stampVariable), Token: token})
	if err != nil {
		return err
	}
	return disk.Publish(f.statusPath(), data, 0o600)
}

// Withdraw tells clients that the farm is on its way out.
func (f Farm) Withdraw() { _ = os.Remove(f.statusPath()) }

// Touch postpones the farm's idle exit.
func (f Farm) Touch() { _ = os.Chtimes(f.statusPath(), time.Time{}, time.Now()) }

// IdleFor returns how long it is since the last Touch. A farm whose directory is gone has been idle for ever.
func (f Farm) IdleFor() time.Duration {
	info, err := os.Stat(f.statusPath())
	if err != nil {
		return math.MaxInt64
	}
	return time.Since(info.ModTime())
}
