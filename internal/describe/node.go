package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/internal/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Package is a tool or an SDK.
type Package interface {
	GetName() string
	GetVersion() string
	GetPath() string
}

// NameAndVersion is like "cuda 12.4".
func NameAndVersion[P Package](p P) string {
	return strings.TrimSpace(p.GetName() + " " + p.GetVersion())
}

// WhyIdle is empty for a node that takes work.
func WhyIdle(n *kilnv1.Node) string { return cmp.Or(n.GetDrain().GetReason(), n.GetObstacle()) }

// Load is like "1/4", jobs of slots.
func Load(n *kilnv1.Node) string {
	return fmt.Sprintf("%d/%d", n.GetRunningJobs(), n.GetMachine().GetSlots())
}

// Hardware is like "ppc64le, rhel-8.9, 128 cores, 256 GiB".
func Hardware(m *kilnv1.Machine) string {
	return fmt.Sprintf("%s, %s, %d cores, %s", m.GetArch(), m.GetOs(), m.GetCores(), humanize.IBytes(uint64(m.GetMemoryBytes())))
}

// Devices is like "2 x Tesla V100, 1 x RDMA".
func Devices(m *kilnv1.Machine) string {
	counts := map[string]int{}
	for _, gpu := range m.GetGpus() {
		counts[strings.TrimPrefix(gpu.GetModel(), "NVIDIA ")]++
	}
	kinds := slices.Sorted(maps.Keys(counts))
	if counts["RDMA"] = len(m.GetRdmaDevices()); counts["RDMA"] > 0 {
		kinds = append(kinds, "RDMA")
	}
	return prose.List(kinds, func(kind string) string { return fmt.Sprintf("%d x %s", counts[kind], kind) })
}

// Labels is like "bluefield=3 rack=2".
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
	return "bubblewrap"
}

// Tracing says how a machine learns what a step reads.
func Tracing(m *kilnv1.Machine) string {
	if m.GetUntraced() != "" {
		return "off, so every edit builds from nothing: " + m.GetUntraced()
	}
	return cmp.Or(m.GetTracing(), "none: its agent is too old")
}
