package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Nodes writes a row for each node.
func Nodes(out *term.Stream, nodes []*kilnv1.Node) {
	out.Table([]string{"NAME", "STATE", "ARCH", "OS", "CORES", "JOBS", "SDKS", "DEVICES", "LABELS"}, Each(nodes, func(n *kilnv1.Node) []string {
		m, status := n.GetMachine(), state(out, n.GetState())
		if fault := describe.SandboxFault(m); fault != "" {
			status += ", " + fault
		}
		if why := describe.WhyIdle(n); why != "" {
			status += fmt.Sprintf(" (%.60s)", term.OneLine(why, false))
		}
		if r := n.GetReservation(); r != nil {
			status += ", " + describe.Reservation(r, time.Now())
		}
		return []string{n.GetName(), status, m.GetArch(), m.GetOs(), fmt.Sprint(m.GetCores()), describe.Load(n),
			strings.Join(Each(m.GetSdks(), describe.NameAndVersion), ", "), describe.Devices(m), describe.Labels(m)}
	}))
}

// NodeLine says what state a node is in, and why if it takes no work.
func NodeLine(out *term.Stream, n *kilnv1.Node) {
	out.Linef("%s is %s.", n.GetName(), withReason(n.GetState().Word(), term.OneLine(describe.WhyIdle(n), false)))
}

func hasModules(m *kilnv1.Machine) bool {
	return slices.Contains(m.GetCapabilities(), kilnv1.CapModules)
}

// NodeDetails writes all that is known of a node.
func NodeDetails(out *term.Stream, n *kilnv1.Node) {
	out.Linef("%s: %s", out.Paint(term.Bold, n.GetName()), state(out, n.GetState()))
	facts := [][]string{{"Jobs", describe.Load(n)}, {"Last seen", humanize.Time(n.GetSeenAt().AsTime())}}
	if drain := n.GetDrain(); drain != nil {
		facts = append(facts, []string{"Drained", humanize.Time(drain.GetSince().AsTime()) + ", by " + cmp.Or(drain.GetBy(), "the coordinator")})
	}
	if r := n.GetReservation(); r != nil {
		out.Linef("  %s", withReason(describe.Reservation(r, time.Now()), term.OneLine(r.GetReason(), false)))
	}
	if why := describe.WhyIdle(n); why != "" {
		out.Linef("  %s", term.OneLine(why, false))
	}
	MachineDetails(out, n.GetMachine(), facts...)
}

// MachineDetails writes what an agent has found, with further facts.
func MachineDetails(out *term.Stream, m *kilnv1.Machine, facts ...[]string) {
	if hasModules(m) {
		facts = append([][]string{{"Modules", "yes"}}, facts...)
	}
	if arches := m.GetEmulates(); len(arches) > 0 {
		facts = append([][]string{{"Emulates", strings.Join(arches, ", ")}}, facts...)
	}
	indented(out, append([][]string{
		{"Machine", describe.Hardware(m)},
		{"Labels", cmp.Or(describe.Labels(m), "none")}, {"Sandbox", describe.Sandbox(m)}, {"Tracing", describe.Tracing(m)}, {"Agent", m.GetAgentVersion()},
	}, facts...))
	devices(out, "GPUs", m.GetGpus())
	devices(out, "RDMA devices", m.GetRdmaDevices())
	packages(out, "Tools", m.GetTools())
	packages(out, "SDKs", m.GetSdks())
	nodeImages(out, m.GetImages())
	if len(m.GetFindings()) > 0 {
		out.Linef("")
		Findings(out, m.GetFindings(), "")
	}
}

func devices(out *term.Stream, title string, list []*kilnv1.Device) {
	if len(list) > 0 {
		out.Linef("\n%s", title)
		indented(out, Each(list, func(d *kilnv1.Device) []string { return []string{d.GetId(), d.GetModel()} }))
	}
}

func packages[P describe.Package](out *term.Stream, title string, list []P) {
	if len(list) > 0 {
		out.Linef("\n%s", title)
		indented(out, Each(list, func(p P) []string { return []string{p.GetName(), cmp.Or(p.GetVersion(), "?"), p.GetPath()} }))
	}
}
