package agent

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sdk"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// machineMonitor notices when the machine changes or becomes unhealthy.
type machineMonitor struct {
	*agent

	mu sync.Mutex
	// stamp is taken before each probe, so that a change during a probe causes another.
	// It starts as zero, so the first check finds whatever a booting machine has mounted or loaded since the agent started.
	stamp    blob.Digest
	probedAt time.Time
}

// refreshedMachine returns a copy of machine with the tools, devices and SDKs that a new probe has found.
func refreshedMachine(machine, found *kilnv1.Machine, given []SDK) *kilnv1.Machine {
	machine = proto.CloneOf(machine)
	machine.Os, machine.Tools, machine.Gpus, machine.RdmaDevices = found.GetOs(), found.GetTools(), found.GetGpus(), found.GetRdmaDevices()
	machine.Capabilities = append(slices.DeleteFunc(machine.GetCapabilities(), func(c string) bool { return c == kilnv1.CapModules }), found.GetCapabilities()...)
	slices.Sort(machine.GetCapabilities())
	var sdks []*kilnv1.Sdk
	for _, s := range given {
		if offered, err := probe.Local().SDKAt(strings.ToLower(s.Name), s.Dir); err == nil {
			sdks = append(sdks, offered)
		}
	}
	machine.Sdks, machine.Findings = probe.Local().Distinct(append(sdks, found.GetSdks()...)), slices.Clone(found.GetFindings())
	for _, offered := range machine.GetSdks() {
		machine.Findings = append(machine.Findings, sdk.Examine(offered, jobenv.SDKHost(machine, rootfs.FS{})).Findings()...)
	}
	return machine
}

// currentNode returns a copy of the node for one attempt. Later changes to the machine do not affect the copy.
func (a *agent) currentNode() *job.Node {
	node := *a.node
	node.Machine = a.nodeStatus.currentMachine()
	return &node
}

// run probes and checks health in separate goroutines, so that a hung file system cannot block the health check that would report it.
func (l *machineMonitor) run(ctx context.Context) {
	go l.repeat(ctx, l.probeMachine)
	l.repeat(ctx, l.checkHealth)
}

func (l *machineMonitor) repeat(ctx context.Context, check func(context.Context)) {
	for ticks := time.Tick(l.config.CheckEvery); ; {
		select {
		case <-ticks:
			check(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// probeMachine probes the machine again if its stamp has changed. It also probes once an hour, for changes that the stamp misses.
func (l *machineMonitor) probeMachine(ctx context.Context) {
	const maxProbeAge = time.Hour
	if !l.mu.TryLock() { // Another look is under way.
		return
	}
	defer l.mu.Unlock()
	if deadMount(l.node.Sandbox, l.config) != "" { // A look could hang there.
		return
	}
	known := l.nodeStatus.currentMachine()
	stamp := l.node.Host.Stamp(known, l.config.sdkDirs())
	if stamp == l.stamp && time.Since(l.probedAt) < maxProbeAge {
		return
	}
	defer freeMemoryWhenIdle()
	machine := refreshedMachine(known, l.node.Host.Machine(ctx), l.config.SDKs)
	if ctx.Err() != nil { // Programs were cut off.
		return
	}
	l.stamp, l.probedAt = stamp, time.Now()
	if !proto.Equal(machine, known) {
		l.log.Info("the machine has changed", zap.Int("sdks", len(machine.GetSdks())), zap.Int("gpus", len(machine.GetGpus())))
		l.nodeStatus.setMachine(machine)
	}
}

func (l *machineMonitor) checkHealth(ctx context.Context) {
	healthProblem := deadMount(l.node.Sandbox, l.config)
	if healthProblem == "" && l.config.HealthCommand != "" {
		healthProblem = probe.CheckHealth(ctx, l.config.HealthCommand, l.config.HealthTimeout)
	}
	switch {
	case ctx.Err() != nil || !l.nodeStatus.setHealthProblem(healthProblem):
	case healthProblem != "":
		l.log.Warn("taking no work until the node is healthy", zap.String("reason", healthProblem))
	default:
		l.log.Info("the node is healthy again")
	}
}

// checkMounts runs after an error, so that the next job does not meet the same dead mount. checkHealth notices when the mount recovers.
func (l *machineMonitor) checkMounts() {
	if healthProblem := deadMount(l.node.Sandbox, l.config); healthProblem != "" {
		l.nodeStatus.setHealthProblem(healthProblem)
	}
}
