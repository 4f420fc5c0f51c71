package localfarm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/transport"
)

const stampVariable = "KILN_LOCAL_STAMP"

// ReadyFD is the pipe that a starting farm closes once it is ready.
const ReadyFD = 3

// Connect returns a client of the farm, and whether it had to start the farm.
// A farm that another binary started, or a shell with other compilers, is replaced if it is idle.
func (f Farm) Connect(ctx context.Context) (c *client.Client, started bool, err error) {
	binary, stamp, err := currentStamp()
	if err != nil {
		return nil, false, err
	}
	f.Touch()
	status := f.Running()
	if status == nil || status.Stamp != stamp {
		if status, started, err = f.renew(ctx, binary, stamp); err != nil {
			return nil, false, err
		}
	}
	c, err = status.Dial()
	return c, started, err
}

// Dial returns a client of the running farm.
func (s *Status) Dial() (*client.Client, error) {
	token, err := transport.ParseToken(s.Token)
	if err != nil {
		return nil, err
	}
	c, err := client.Dial(token, "")
	if err == nil {
		c.ReconnectTimeout = 5 * time.Second // Long enough for a replacement; else somebody stopped it.
	}
	return c, err
}

// currentStamp identifies this binary, and what the farm would find with this environment.
func currentStamp() (binary, stamp string, err error) {
	if binary, err = os.Executable(); err != nil {
		return "", "", err
	}
	stat, err := disk.Lstat(binary)
	parts := []string{binary, fmt.Sprint(stat.Size, stat.Mtime, stat.Inode)}
	for _, name := range []string{"PATH", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "NVHPC_ROOT", "DOCA_HOME", "KILN_REGISTRY", "DOCKER_CONFIG", "SSL_CERT_FILE"} {
		parts = append(parts, os.Getenv(name))
	}
	return binary, blob.Sum([]byte(strings.Join(parts, "\x00"))).String(), err
}

func (f Farm) renew(ctx context.Context, binary, stamp string) (status *Status, started bool, err error) {
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return nil, false, err
	}
	lock := flock.New(filepath.Join(f.Dir, "start.lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, false, err
	}
	if status := f.Running(); status != nil && (status.Stamp == stamp || status.isBusy(ctx)) {
		return status, false, nil
	}
	if _, err := f.Stop(ctx); err != nil {
		return nil, false, err
	}
	status, err = f.start(ctx, binary, stamp)
	return status, true, err
}

func (s *Status) isBusy(ctx context.Context) bool {
	c, err := s.Dial()
	if err != nil {
		return false
	}
	defer c.Close()
	farm, _ := c.Farm(ctx) // One that does not answer is better replaced.
	return farm.GetActiveBuilds() > 0 || farm.GetOpenShells() > 0
}

func (f Farm) start(ctx context.Context, binary, stamp string) (*Status, error) {
	f.Withdraw()
	log, err := os.OpenFile(f.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ready.Close()
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "KILN_TOKEN=") })
	farm := &exec.Cmd{
		Path: binary, Args: []string{"kiln", "local", "serve", f.Dir}, Dir: "/", Env: append(env, stampVariable+"="+stamp),
		Stdout: log, Stderr: log, ExtraFiles: []*os.File{readyEnd}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := errors.Join(farm.Start(), readyEnd.Close()); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = ready.Close() })()
	_, _ = io.Copy(io.Discard, ready) // It ends when the farm is ready, or gone.
	if status := f.Running(); status != nil || ctx.Err() != nil {
		return status, ctx.Err()
	}
	_ = farm.Wait() // Its last words come after it has let go of the pipe.
	said, _ := os.ReadFile(f.LogPath())
	lines := strings.Split(strings.TrimSpace(string(said)), "\n")
	return nil, fmt.Errorf("the local farm did not start: %s; see %s", strings.TrimPrefix(lines[len(lines)-1], "kiln: "), f.LogPath())
}
