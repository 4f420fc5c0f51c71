package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"

	"google.golang.org/grpc/peer"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/multinode"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// joinRun returns once all the nodes of a job's run can reach each other.
func (a *agent) joinRun(ctx context.Context, j *job.Job) (*multinode.Member, error) {
	meet := func(ctx context.Context, endpoint *kilnv1.RunEndpoint) (nodes []*kilnv1.RunNode, _ error) {
		err := a.retry(ctx, "meet", func() error {
			reply, err := a.coordinator.MeetRun(ctx, &kilnv1.MeetRunRequest{Attempt: j.Assignment.GetAttempt(), Endpoint: endpoint})
			nodes = reply.GetNodes()
			return err
		})
		return nodes, err
	}
	a.mu.Lock()
	address := cmp.Or(a.config.address, a.localAddress)
	a.mu.Unlock()
	return multinode.Join(ctx, multinode.Options{Assignment: j.Assignment.GetRun(), Address: address, Meet: meet, Spool: j.Spool,
		Cores: jobenv.New(&j.Node.Node, j.Assignment, j.Workspace.Dirs).Cores(), HasRDMA: len(j.Assignment.GetRdmaDevices()) > 0})
}

// followRun does the part of a run's node other than the first. Its log and its result go to the first node, and not to the coordinator.
func followRun(ctx context.Context, j *job.Job) *kilnv1.Result {
	result := j.Run(j.Member.Follow(ctx))
	j.Spool.End()
	j.Member.Report(ctx, result)
	return result
}

// noteLocalAddress remembers the address by which a call has reached the coordinator.
func (a *agent) noteLocalAddress(call context.Context) {
	address := netip.AddrFrom4([4]byte{127, 0, 0, 1}) // That is for a Unix socket.
	if connection, isKnown := peer.FromContext(call); isKnown {
		if local, isTCP := connection.LocalAddr.(*net.TCPAddr); isTCP {
			address = local.AddrPort().Addr().Unmap()
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.localAddress = address
}

// resolveAddress returns the zero address for "".
func resolveAddress(name string) (netip.Addr, error) {
	if name == "" {
		return netip.Addr{}, nil
	}
	resolved, err := net.ResolveIPAddr("ip", name)
	if err != nil || resolved.IP.IsUnspecified() {
		return netip.Addr{}, misconfigured("--address takes this node's IP address or host name, with no port, and not %q", name)
	}
	address, _ := netip.AddrFromSlice(resolved.IP)
	return address.Unmap(), nil
}

// programCopier returns a function that copies the agent's program into its data directory, until that has worked once.
// The program's own file may be replaced while the agent runs.
func programCopier(dataDir string) func() (string, error) {
	path, isCopied := filepath.Join(dataDir, "kiln"), false
	var mu sync.Mutex
	return func() (_ string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if !isCopied {
			_ = os.Remove(path) // That of an earlier start.
			if err = copyProgram(path); err != nil {
				_ = os.Remove(path) // It may have filled the disk.
			}
			isCopied = err == nil
		}
		return path, err
	}
}

func copyProgram(path string) error {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer program.Close()
	copied, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, program)
	return errors.Join(err, copied.Close())
}
