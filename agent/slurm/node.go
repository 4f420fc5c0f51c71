package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/kiln/kiln/agent"
)

// RunAgent is agent.Run inside an allocation, with the ticket that the pool wrote for it.
// The agent's data goes somewhere below config.DataDir, in which variables are expanded.
func RunAgent(ctx context.Context, config agent.Config, ticketFile string) error {
	host, id := os.Getenv("SLURMD_NODENAME"), os.Getenv("SLURM_JOB_ID")
	if host == "" || id == "" {
		return errors.New("--ticket is for the agents that 'kiln pool' starts, and this is no Slurm job")
	}
	t, err := readTicket(ticketFile)
	if err != nil {
		return err
	}
	end, err := endOf(ctx, id)
	if err != nil { // Some sites keep Slurm's commands off their compute nodes.
		end = time.Now().Add(t.Time)
	}
	// The probe counts cores by GOMAXPROCS. Without cgroups, nothing else limits the agent to its share.
	if cpus, err := strconv.Atoi(os.Getenv("SLURM_CPUS_ON_NODE")); err == nil {
		runtime.GOMAXPROCS(min(cpus, runtime.GOMAXPROCS(0)))
	}
	state := filepath.Dir(ticketFile)
	ofUser := filepath.Join(os.ExpandEnv(config.DataDir), fmt.Sprint("kiln-pool-", os.Getuid()))
	if err := makePrivate(ofUser); err != nil {
		return err
	}
	dataDir, lock, err := freeDataDir(filepath.Join(ofUser, filepath.Base(state)+"."+host))
	if err != nil {
		return err
	}
	defer lock.Close()
	config.DataDir, config.Name, config.Token = dataDir, host+"."+id, t.Token
	config.Secrets = append(config.Secrets, ofUser, filepath.Dir(state))
	config.Allocation = &agent.Allocation{ID: id, EndsAt: end, Idle: t.Idle}
	return agent.Run(ctx, config)
}

// freeDataDir returns the first data directory that no other allocation on this node uses. Reusing directories keeps workspaces warm.
func freeDataDir(prefix string) (string, *flock.Flock, error) {
	for i := 0; ; i++ {
		dir := fmt.Sprint(prefix, ".", i)
		lock := flock.New(dir + ".lock")
		if locked, err := lock.TryLock(); locked || err != nil {
			return dir, lock, err
		}
	}
}
