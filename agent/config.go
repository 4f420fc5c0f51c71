package agent

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/kiln/kiln/internal/recipe"
)

// The defaults of Config.
const (
	DefaultGrace         = 10 * time.Second
	DefaultSilence       = 15 * time.Minute
	DefaultKeepFor       = 30 * 24 * time.Hour
	DefaultKeepFailed    = 6 * time.Hour
	DefaultCcacheSize    = 5 << 30
	DefaultCheckEvery    = 30 * time.Second
	DefaultHealthTimeout = time.Minute
)

// coordinatorDataDir is where the manual puts the tokens of a coordinator, which may run on the same host.
const coordinatorDataDir = "/var/lib/kiln"

// Config sets an agent up. Only DataDir is required, and Token at the first start.
type Config struct {
	DataDir string
	// Token is an agent token to join with.
	Token string
	// Server replaces the coordinator's address that the token holds.
	Server string
	// Address is the IP address or host name at which the other nodes of a run reach this one.
	// It defaults to the address by which this one reaches the coordinator.
	Address string
	// Name is the node's name. It defaults to the name that the node joined with, and then to the host name.
	Name string
	// Slots is how many jobs run at one time; by default one for each 16 cores.
	Slots  int
	Labels map[string]string
	// SDKs are offered beside those that the agent finds.
	SDKs []SDK
	// Mounts are directories that jobs may read, though they lie in a home or in /tmp.
	Mounts []string
	// Secrets are directories and files that jobs may not read, as they may not read DataDir.
	Secrets []string
	// Rules are files or directories of a site's own diagnosis rules.
	Rules []string
	// NoSandbox runs jobs with all of the agent's rights. Unless it is set, the agent refuses to start if bubblewrap does not work.
	NoSandbox bool
	// User is the user that the whole process becomes if it is started as root.
	// The default is the owner of DataDir, or else a dedicated user.
	User string
	// Personal is for an agent that runs only its own user's jobs. It does not change user, and runs without a sandbox if it must.
	Personal bool
	// MaxProcesses caps the processes and threads of each job. By default it is the job's share of what the node allows.
	MaxProcesses int
	// Tracing is how steps are traced: seccomp, ptrace or off. By default it is auto, the first of them that works.
	Tracing string
	// Grace is how long a job has between TERM and KILL.
	Grace time.Duration
	// Silence is how long a step may print nothing before its processes are reported.
	Silence time.Duration
	// KeepFor is how long an unused workspace or ccache is kept. KeepSize limits their total size, unless it is 0.
	KeepFor  time.Duration
	KeepSize int64
	// KeepFailed is how long the workspace of a failed job stays for shells.
	KeepFailed time.Duration
	// CcacheSize limits the size of each user's ccache.
	CcacheSize int64
	// MinFree is the free disk space below which the agent evicts caches, or accepts no jobs.
	// The default is 2 GiB, or a twentieth of a small disk.
	MinFree int64
	// CheckEvery is how often the agent looks for changes to its machine, and runs HealthCommand.
	CheckEvery time.Duration
	// HealthCommand is a shell line. While it fails or takes longer than HealthTimeout, the node accepts no jobs.
	HealthCommand string
	HealthTimeout time.Duration
	// Allocation is set for an agent that a pool has started.
	Allocation *Allocation
	// Connected, if set, is called each time the coordinator has welcomed the agent.
	Connected func()
	Log       *zap.Logger

	// address is Address, resolved.
	address netip.Addr
}

// SDK is a directory that jobs can ask for by name.
type SDK struct{ Name, Dir string }

// ConfigError says that a setting is wrong.
type ConfigError struct{ message string }

func (e *ConfigError) Error() string { return e.message }

func misconfigured(format string, args ...any) error {
	return &ConfigError{fmt.Sprintf(format, args...)}
}

func (c Config) withDefaults() (Config, error) {
	c.Log, c.Grace = cmp.Or(c.Log, zap.NewNop()), cmp.Or(c.Grace, DefaultGrace)
	c.Silence, c.KeepFor, c.CcacheSize = cmp.Or(c.Silence, DefaultSilence), cmp.Or(c.KeepFor, DefaultKeepFor), cmp.Or(c.CcacheSize, DefaultCcacheSize)
	if min(c.Silence, c.KeepFor) < time.Second || min(c.KeepSize, c.CcacheSize, c.MinFree) < 0 {
		return c, misconfigured("--silence and --keep-for take at least 1s, and no size can be negative")
	}
	c.CheckEvery, c.HealthTimeout = cmp.Or(c.CheckEvery, DefaultCheckEvery), cmp.Or(c.HealthTimeout, DefaultHealthTimeout)
	if min(c.CheckEvery, c.HealthTimeout) < 100*time.Millisecond {
		return c, misconfigured("--check-every and --health-timeout take at least 100ms")
	}
	c.KeepFailed = cmp.Or(c.KeepFailed, DefaultKeepFailed)
	if c.KeepFailed < time.Second {
		return c, misconfigured("--keep-failed takes at least 1s")
	}
	c.Tracing = cmp.Or(c.Tracing, "auto")
	if _, known := tracingMethods[c.Tracing]; !known {
		return c, misconfigured("--tracing takes auto, seccomp, ptrace or off, and not %q", c.Tracing)
	}
	if c.DataDir == "" || min(c.Slots, c.MaxProcesses) < 0 {
		return c, misconfigured("an agent needs a data directory, and --slots and --max-processes must be positive")
	}
	if err := recipe.CheckName(c.Name); err != nil && c.Name != "" {
		return c, misconfigured("--name: %v", err)
	}
	c.DataDir, c.Mounts, c.Secrets, c.Rules = absolute(c.DataDir)[0], absolute(c.Mounts...), absolute(c.Secrets...), absolute(c.Rules...)
	c.SDKs = slices.Clone(c.SDKs)
	for i, s := range c.SDKs {
		c.SDKs[i].Dir = absolute(s.Dir)[0]
	}
	var err error
	c.address, err = resolveAddress(c.Address)
	return c, err
}

func absolute(paths ...string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		paths[i], _ = filepath.Abs(path) // It fails only without a working directory, and then the path is not found.
	}
	return paths
}

func (c Config) sdkDirs() (dirs []string) {
	for _, s := range c.SDKs {
		dirs = append(dirs, s.Dir)
	}
	return dirs
}
