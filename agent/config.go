package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/nodefiles"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/internal/diagnose"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/release"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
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
	// Name is the node's. It defaults to the one it joined with, and then to the host's.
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
	Rules     []string
	NoSandbox bool
	// RequireSandbox makes it an error that bubblewrap does not work.
	RequireSandbox bool
	// Tracing is how steps are traced: seccomp, ptrace or off. By default it is auto, the first of them that works.
	Tracing string
	// Grace is how long a job has between TERM and KILL.
	Grace time.Duration
	// Silence is how long a step may print nothing before its processes are reported.
	Silence time.Duration
	// KeepFor is how long an unused workspace or ccache stays. KeepSize, unless it is 0, caps them all together.
	KeepFor  time.Duration
	KeepSize int64
	// KeepFailed is how long the workspace of a failed job stays for shells.
	KeepFailed time.Duration
	// CcacheSize caps each user's.
	CcacheSize int64
	// MinFree is the room on disk below which the agent evicts, or takes no work. By default it is 2 GiB, or a twentieth of a small disk.
	MinFree int64
	// CheckEvery is how often the agent looks for changes to its machine, and runs HealthCommand.
	CheckEvery time.Duration
	// HealthCommand is a shell line. While it fails, or outlasts HealthTimeout, the node takes no work.
	HealthCommand string
	HealthTimeout time.Duration
	// Allocation is set for an agent that a pool has started.
	Allocation *Allocation
	// Connected, if set, is called each time the coordinator has welcomed the agent.
	Connected func()
	Log       *zap.Logger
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
	if c.KeepFailed = cmp.Or(c.KeepFailed, DefaultKeepFailed); c.KeepFailed < time.Second {
		return c, misconfigured("--keep-failed takes at least 1s")
	}
	c.Tracing = cmp.Or(c.Tracing, "auto")
	if _, known := tracingMethods[c.Tracing]; !known {
		return c, misconfigured("--tracing takes auto, seccomp, ptrace or off, and not %q", c.Tracing)
	}
	if c.NoSandbox && c.RequireSandbox {
		return c, misconfigured("--no-sandbox and --require-sandbox contradict each other; give one")
	}
	if c.DataDir == "" || c.Slots < 0 {
		return c, misconfigured("an agent needs a data directory, and --slots must be positive")
	}
	if err := recipe.CheckName(c.Name); err != nil && c.Name != "" {
		return c, misconfigured("--name: %v", err)
	}
	var err error
	c.DataDir, err = filepath.Abs(c.DataDir)
	c.Mounts, c.Secrets = slices.Clone(c.Mounts), slices.Clone(c.Secrets)
	for i, path := range c.Secrets {
		c.Secrets[i], _ = filepath.Abs(path)
	}
	for i, dir := range c.Mounts {
		if c.Mounts[i], _ = filepath.Abs(dir); !disk.Exists(dir) {
			return c, misconfigured("--mount: %s does not exist", dir)
		}
	}
	return c, err
}

func describeNode(ctx context.Context, config Config) (*job.Node, error) {
	for _, s := range config.SDKs {
		_, err := probe.SDKAt(strings.ToLower(s.Name), s.Dir)
		if err = errors.Join(recipe.CheckName(s.Name), err); err != nil {
			return nil, misconfigured("--sdk %s: %v", s.Name, err)
		}
	}
	var rules *diagnose.Rules
	if len(config.Rules) > 0 {
		var err error
		if rules, err = diagnose.Load(config.Rules...); err != nil {
			return nil, misconfigured("--rules: %v", err)
		}
	}
	host := probe.Local()
	box := sandbox.New(ctx, sandbox.Options{
		Secrets: append([]string{config.DataDir, coordinatorDataDir}, config.Secrets...), Mounts: config.Mounts,
		Disabled: config.NoSandbox, Grace: config.Grace, Silence: config.Silence, IdentityDir: filepath.Join(config.DataDir, "identity"),
	})
	if config.RequireSandbox && !box.Enabled() {
		return nil, misconfigured("--require-sandbox: %s", box.Unavailable())
	}
	tracing, untraced := chooseTracing(ctx, box, config.Tracing)
	if tracing == tracer.Off && config.Tracing != "auto" && config.Tracing != "off" {
		return nil, misconfigured("--tracing %s; leave the flag out to use what works here", untraced)
	}
	found := host.Machine(ctx)
	maps.Copy(found.GetLabels(), config.Labels) // A clone has no map where there is no label.
	machine := proto.CloneOf(found)
	const coresPerSlot = 16
	machine.Slots = cmp.Or(int32(config.Slots), max(1, machine.GetCores()/coresPerSlot))
	machine.Unsandboxed, machine.AgentVersion = box.Unavailable(), release.Version()
	machine.Tracing, machine.Untraced = string(tracing), untraced
	machine.Allocation = config.Allocation.message()
	machine.Capabilities = []string{kilnv1.CapCompiler, kilnv1.CapHistory, kilnv1.CapMemory, kilnv1.CapShell, kilnv1.CapUses}
	if box.CanFixIdentity() {
		machine.Capabilities = append(machine.Capabilities, kilnv1.CapIdentity)
	}
	views, err := jobenv.NewSDKViews(filepath.Join(config.DataDir, "sdks"), box.Enabled())
	return &job.Node{Node: jobenv.Node{Host: host, Machine: updated(machine, found, config.SDKs), Sandbox: box, SDKViews: views},
		Tracing: tracing, Digests: &nodefiles.Digests{}, Rules: rules, Devices: &job.DeviceLocks{}}, err
}

// tracingMethods has those to try for each value of Config.Tracing.
var tracingMethods = map[string][]tracer.Method{
	"auto": {tracer.Seccomp, tracer.Ptrace}, "seccomp": {tracer.Seccomp}, "ptrace": {tracer.Ptrace}, "off": nil,
}

// chooseTracing also says why steps are not traced, if they are not.
func chooseTracing(ctx context.Context, box *sandbox.Sandbox, wanted string) (_ tracer.Method, untraced string) {
	method, err := tracer.Choose(ctx, box, tracingMethods[wanted]...)
	if err != nil {
		return method, strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\n", "; "), "?")
	} else if method == tracer.Off {
		return method, "the agent was started with --tracing off"
	}
	return method, ""
}
