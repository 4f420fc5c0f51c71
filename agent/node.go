package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/nodefiles"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/buildinfo"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// newSandbox returns an error if no sandbox works, unless the configuration allows running without one.
func newSandbox(ctx context.Context, config Config) (*sandbox.Sandbox, error) {
	box := sandbox.New(ctx, sandbox.Options{
		Secrets: append([]string{config.DataDir, coordinatorDataDir}, config.Secrets...), Mounts: config.Mounts,
		MaxProcesses: cmp.Or(config.MaxProcesses, resources.TaskShare(config.slots(), runtime.NumCPU())),
		Disabled:     config.NoSandbox, Grace: config.Grace, Silence: config.Silence, IdentityDir: filepath.Join(config.DataDir, "identity"),
	})
	if !box.Enabled() && !config.NoSandbox && !config.Personal {
		return nil, misconfigured("there is no sandbox for jobs: %s. Or give --no-sandbox, which lets every job read and change all that this user can", box.Unavailable())
	} else if reason := deadMount(box, config); reason != "" {
		return nil, errors.New(reason + "; mount it again, or do without it")
	}
	return box, nil
}

func (c Config) slots() int {
	const coresPerSlot = 16
	return cmp.Or(c.Slots, max(1, probe.Cores()/coresPerSlot))
}

// deadMount says which dead mount keeps every job from working. It is empty if none does.
func deadMount(box *sandbox.Sandbox, config Config) string {
	point, path := box.DeadMountOf(slices.Concat(filepath.SplitList(os.Getenv("PATH")), config.Mounts, config.sdkDirs()))
	if point == "" {
		return ""
	}
	return fmt.Sprintf("the mount %s is dead, and the agent's PATH, --mount or --sdk has %s", point, path)
}

func describeNode(ctx context.Context, config Config) (*job.Node, error) {
	box, err := newSandbox(ctx, config)
	if err != nil {
		return nil, err
	} else if err := checkDirs(config); err != nil {
		return nil, err
	}
	var rules *diagnose.Rules
	if len(config.Rules) > 0 {
		if rules, err = diagnose.Load(config.Rules...); err != nil {
			return nil, misconfigured("--rules: %v", err)
		}
	}
	host := probe.Local()
	tracing, untraced := chooseTracing(ctx, box, config.Tracing)
	if tracing == tracer.Off && config.Tracing != "auto" && config.Tracing != "off" {
		return nil, misconfigured("--tracing %s; leave the flag out to use what works here", untraced)
	}
	found := host.Machine(ctx)
	maps.Copy(found.GetLabels(), config.Labels) // A clone has no map where there is no label.
	machine := proto.CloneOf(found)
	machine.Slots, machine.AgentVersion = int32(config.slots()), buildinfo.Version()
	machine.Unsandboxed, machine.OpenNetwork = box.Unavailable(), box.OpenNetwork()
	machine.Tracing, machine.Untraced = string(tracing), untraced
	machine.Allocation = config.Allocation.message()
	machine.Capabilities = append(machine.Capabilities, kilnv1.CapTests, kilnv1.CapPublish)
	if box.Enabled() { // Otherwise one job could read another's variables.
		machine.Capabilities = append(machine.Capabilities, kilnv1.CapSecrets)
	}
	if box.CanFixIdentity() { // Adding to an image takes a user namespace too.
		machine.Capabilities = append(machine.Capabilities, kilnv1.CapIdentity, kilnv1.CapImages, kilnv1.CapRuns)
		machine.Emulates = box.FindEmulators(ctx, machine.GetArch())
	}
	views, err := jobenv.NewSDKViews(filepath.Join(config.DataDir, "sdks"), box.Enabled())
	return &job.Node{Node: jobenv.Node{Host: host, Machine: refreshedMachine(machine, found, config.SDKs), Sandbox: box, SDKViews: views},
		Tracing: tracing, Digests: &nodefiles.Digests{}, Rules: rules, Devices: &job.DeviceLocks{}, Program: programCopier(config.DataDir)}, err
}

func checkDirs(config Config) error {
	for _, dir := range config.Mounts {
		if !disk.Exists(dir) {
			return misconfigured("--mount: %s does not exist", dir)
		}
	}
	for _, s := range config.SDKs {
		_, err := probe.Local().SDKAt(strings.ToLower(s.Name), s.Dir)
		if err = errors.Join(recipe.CheckName(s.Name), err); err != nil {
			return misconfigured("--sdk %s: %v", s.Name, err)
		}
	}
	for _, dir := range slices.Concat(config.Mounts, config.sdkDirs()) {
		if disk.IsDir(dir) && unix.Access(dir, unix.X_OK) != nil {
			return misconfigured("jobs run as user %d, who cannot enter %s; open it to that user", os.Getuid(), dir)
		}
	}
	return nil
}

// tracingMethods lists the methods to try for each value of Config.Tracing.
var tracingMethods = map[string][]tracer.Method{
	"auto": {tracer.Seccomp, tracer.Ptrace}, "seccomp": {tracer.Seccomp}, "ptrace": {tracer.Ptrace}, "off": nil,
}

// chooseTracing returns the first method that works. If steps cannot be traced, it also returns why.
func chooseTracing(ctx context.Context, box *sandbox.Sandbox, wanted string) (_ tracer.Method, untraced string) {
	method, err := tracer.Choose(ctx, box, tracingMethods[wanted]...)
	if err != nil {
		return method, strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\n", "; "), "?")
	} else if method == tracer.Off {
		return method, "the agent was started with --tracing off"
	}
	return method, ""
}
