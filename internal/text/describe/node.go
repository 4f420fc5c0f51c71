package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Package is a tool or an SDK.
type Package interface {
	GetName() string
	GetVersion() string
	GetPath() string
}

// NameAndVersion formats a package like "cuda 12.4".
func NameAndVersion[P Package](p P) string {
	return strings.TrimSpace(p.GetName() + " " + p.GetVersion())
}

// WhyIdle says why a node accepts no jobs. It is empty if the node does.
func WhyIdle(n *kilnv1.Node) string { return cmp.Or(n.GetDrain().GetReason(), n.GetObstacle()) }

// Load formats a node's running jobs and its slots, like "1/4".
func Load(n *kilnv1.Node) string {
	return fmt.Sprintf("%d/%d", n.GetRunningJobs(), n.GetMachine().GetSlots())
}

// Hardware formats a machine like "ppc64le, rhel-8.9, 128 cores, 256 GiB".
func Hardware(m *kilnv1.Machine) string {
	return fmt.Sprintf("%s, %s, %d cores, %s", m.GetArch(), m.GetOs(), m.GetCores(), humanize.IBytes(uint64(m.GetMemoryBytes())))
}

// Devices formats a machine's devices like "2 x Tesla V100, 1 x RDMA".
func Devices(m *kilnv1.Machine) string {
	counts := map[string]int{}
	for _, gpu := range m.GetGpus() {
		counts[strings.TrimPrefix(gpu.GetModel(), "NVIDIA ")]++
	}
	kinds := slices.Sorted(maps.Keys(counts))
	counts["RDMA"] = len(m.GetRdmaDevices())
	if counts["RDMA"] > 0 {
		kinds = append(kinds, "RDMA")
	}
	return prose.List(kinds, func(kind string) string { return fmt.Sprintf("%d x %s", counts[kind], kind) })
}

// Labels formats a machine's labels like "bluefield=3 rack=2".
func Labels(m *kilnv1.Machine) string { return strings.Join(pairs(m.GetLabels()), " ") }

func pairs(labels map[string]string) (sorted []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		sorted = append(sorted, key+"="+labels[key])
	}
	return sorted
}

// Sandbox says what a machine's jobs run in.
func Sandbox(m *kilnv1.Machine) string {
	if m.GetUnsandboxed() != "" {
		return "none: " + m.GetUnsandboxed()
	}
	if m.GetOpenNetwork() != "" {
		return "bubblewrap, with the network open: " + m.GetOpenNetwork()
	}
	return "bubblewrap"
}

// Sandboxing is what a machine, or an attempt on one, says of its sandbox.
type Sandboxing interface {
	GetUnsandboxed() string
	GetOpenNetwork() string
}

// SandboxFault returns "no sandbox" or "network open", or "" if the sandbox is complete.
func SandboxFault(s Sandboxing) string {
	switch {
	case s.GetUnsandboxed() != "":
		return "no sandbox"
	case s.GetOpenNetwork() != "":
		return "network open"
	}
	return ""
}

// Exposure says what a job can reach, in words that follow "a job runs". It is empty if the sandbox is complete.
func Exposure(s Sandboxing) string {
	switch {
	case s.GetUnsandboxed() != "":
		return "with no sandbox, and so can use the network, and read and change all that the agent's user can (" + s.GetUnsandboxed() + ")"
	case s.GetOpenNetwork() != "":
		return "in a sandbox whose network is open (" + s.GetOpenNetwork() + ")"
	}
	return ""
}

// Tracing says how a machine learns what a step reads.
func Tracing(m *kilnv1.Machine) string {
	if m.GetUntraced() != "" {
		return "off, so every edit builds from nothing: " + m.GetUntraced()
	}
	return cmp.Or(m.GetTracing(), "none: its agent is too old")
}
