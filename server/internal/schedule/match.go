// Package schedule decides which job runs where. It does no I/O.
package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe/compiler"
	"github.com/kiln/kiln/internal/recipe/constraint"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A node with this label is a DPU, whose slow cores are only for the jobs that ask for one.
const dpuLabel = "bluefield"

// IsDPU reports whether a machine is a DPU.
func IsDPU(machine *kilnv1.Machine) bool {
	_, isDPU := machine.GetLabels()[dpuLabel]
	return isDPU
}

// Need is a job's requirements, ready to be matched.
type Need struct {
	wanted   *kilnv1.Requirements
	versions []constraint.Constraint
	compiler constraint.Constraint
	valid    bool
	// gang is set in the place of all the rest, for a job that takes several nodes.
	gang *Gang
}

// NewNeed prepares requirements. If they hold a malformed version, no node fits.
func NewNeed(wanted *kilnv1.Requirements) Need {
	need := Need{wanted: wanted, valid: true}
	for _, sdk := range wanted.GetSdks() {
		version, err := constraint.ParseConstraint(constraint.OfSDK(sdk.GetName(), sdk.GetVersion()))
		need.versions, need.valid = append(need.versions, version), need.valid && err == nil
	}
	if wanted.GetCompiler() != nil {
		var err error
		need.compiler, err = constraint.ParseConstraint(wanted.GetCompiler().GetVersion())
		need.valid = need.valid && err == nil
	}
	return need
}

// Fits reports whether a node can run the job.
func (n Need) Fits(name string, machine *kilnv1.Machine) bool {
	if n.gang != nil {
		return slices.ContainsFunc(n.gang.Groups, func(g Group) bool { return g.Need.Fits(name, machine) })
	}
	return n.obstacle(name, machine) == nil
}

// Obstacle says why a node cannot run the job, or is empty.
func (n Need) Obstacle(name string, machine *kilnv1.Machine) string {
	if describe := n.obstacle(name, machine); describe != nil {
		return describe()
	}
	return ""
}

// obstacle returns the reason as a function, so that matching does not pay for formatting it.
func (n Need) obstacle(name string, machine *kilnv1.Machine) func() string {
	if node := n.wanted.GetNode(); node != "" && node != name {
		return func() string { return "is not " + node }
	}
	if obstacle := n.archObstacle(machine); obstacle != nil {
		return obstacle
	}
	if obstacle := n.labelObstacle(machine); obstacle != nil {
		return obstacle
	}
	for i, sdk := range n.wanted.GetSdks() {
		if !n.valid || n.needsFromNode(sdk.GetName()) && n.sdk(i, machine) == nil {
			return func() string { return describeOffer(sdk.GetName(), sdksNamed(sdk.GetName(), machine)) }
		}
	}
	if obstacle := n.softwareObstacle(machine); obstacle != nil {
		return obstacle
	}
	return n.hardwareObstacle(machine)
}

func (n Need) softwareObstacle(machine *kilnv1.Machine) func() string {
	if n.wanted.GetWholeSandbox() && machine.GetUnsandboxed() != "" {
		return func() string { return "has no sandbox" }
	} else if n.wanted.GetWholeSandbox() && machine.GetOpenNetwork() != "" {
		return func() string { return "cannot keep a job from the network" }
	}
	// "rhel-8" is met by "rhel-8.9", and not by "rhel-80".
	if rest, found := strings.CutPrefix(machine.GetOs(), n.wanted.GetOs()); n.wanted.GetOs() != "" && (!found || rest != "" && rest[0] != '-' && rest[0] != '.') {
		return func() string { return "runs " + machine.GetOs() }
	}
	if family := n.wanted.GetCompiler().GetName(); family != "" && !n.wanted.GetInImage() && (!n.valid || n.Compiler(machine) == nil) {
		return func() string { return describeOffer(family, compilersOf(family, machine)) }
	}
	if n.wanted.GetInImage() && machine.GetUnsandboxed() != "" {
		return func() string { return "cannot run an image, which takes a sandbox" }
	}
	for _, capability := range n.wanted.GetCapabilities() {
		switch {
		case slices.Contains(machine.GetCapabilities(), capability):
		case capability == kilnv1.CapModules:
			return func() string { return "has no module system" }
		case capability == kilnv1.CapImages:
			return func() string { return "cannot run an image, which takes user namespaces and a recent agent" }
		case capability == kilnv1.CapRuns:
			return func() string { return "cannot take part in a run, which takes a sandbox and a recent agent" }
		case capability == kilnv1.CapSecrets:
			return func() string { return "cannot be given secrets, which take a sandbox and a recent agent" }
		case capability == kilnv1.CapIdentity:
			return func() string {
				return "cannot fix a job's user and host name, which takes a sandbox and a recent agent"
			}
		default:
			return func() string { return "has an agent too old for " + capability }
		}
	}
	return nil
}

func (n Need) labelObstacle(machine *kilnv1.Machine) func() string {
	for key, want := range n.wanted.GetLabels() {
		if key == dpuLabel && n.wanted.GetEmulated() { // The emulator stands in for the DPU.
			continue
		}
		if have, labelled := machine.GetLabels()[key]; !labelled {
			return func() string { return "has no label " + key }
		} else if have != want && want != constraint.Any {
			return func() string { return fmt.Sprintf("has %s=%s", key, have) }
		}
	}
	if _, wantsDPU := n.wanted.GetLabels()[dpuLabel]; IsDPU(machine) && !wantsDPU && n.wanted.GetNode() == "" {
		return func() string { return "is a DPU, and takes only jobs that ask for the label " + dpuLabel }
	}
	return nil
}

// versioned is an SDK or a tool.
type versioned interface {
	comparable
	GetName() string
	GetVersion() string
}

func describeOffer[V versioned](name string, offered []V) string {
	var versions []string
	for _, v := range offered {
		versions = append(versions, cmp.Or(v.GetVersion(), "of an unknown version"))
	}
	if versions == nil {
		return "has no " + name
	}
	return "has " + name + " " + strings.Join(slices.Compact(versions), " and ")
}

// newest returns the first of the newest that meet a constraint, or nil.
func newest[V versioned](offered []V, wanted constraint.Constraint) (best V) {
	var none V
	numbers := func(v V) string { return constraint.OfSDK(v.GetName(), v.GetVersion()) }
	for _, v := range offered {
		if wanted.Allows(numbers(v)) && (best == none || constraint.Compare(numbers(v), numbers(best)) > 0) {
			best = v
		}
	}
	return best
}

func sdksNamed(name string, machine *kilnv1.Machine) []*kilnv1.Sdk {
	return slices.DeleteFunc(slices.Clone(machine.GetSdks()), func(sdk *kilnv1.Sdk) bool { return sdk.GetName() != name })
}

func compilersOf(family string, machine *kilnv1.Machine) []*kilnv1.Tool {
	return slices.DeleteFunc(slices.Clone(machine.GetTools()), func(tool *kilnv1.Tool) bool { return compiler.FamilyOf(tool.GetName()) != family })
}

// SDKs returns the newest SDK that meets each requirement, on a machine that fits.
func (n Need) SDKs(machine *kilnv1.Machine) []*kilnv1.Sdk {
	sdks := make([]*kilnv1.Sdk, len(n.versions))
	for i := range sdks {
		sdks[i] = n.sdk(i, machine)
	}
	return sdks
}

func (n Need) sdk(i int, machine *kilnv1.Machine) *kilnv1.Sdk {
	return newest(sdksNamed(n.wanted.GetSdks()[i].GetName(), machine), n.versions[i])
}

// Compiler returns the newest C compiler that meets the requirement, if there is one of each.
func (n Need) Compiler(machine *kilnv1.Machine) *kilnv1.Tool {
	if n.wanted.GetCompiler() == nil {
		return nil
	}
	return newest(compilersOf(n.wanted.GetCompiler().GetName(), machine), n.compiler)
}

// String lists the hardware and SDKs that are needed.
func (n Need) String() string {
	var parts []string
	if node := n.wanted.GetNode(); node != "" {
		parts = append(parts, "node "+node)
	}
	if n.wanted.GetWholeSandbox() {
		parts = append(parts, "a whole sandbox")
	}
	parts = append(parts, n.wanted.GetArch(), n.wanted.GetOs())
	for _, key := range slices.Sorted(maps.Keys(n.wanted.GetLabels())) {
		parts = append(parts, fmt.Sprintf("label %q", key+"="+n.wanted.GetLabels()[key]))
	}
	for _, sdk := range n.wanted.GetSdks() {
		if n.needsFromNode(sdk.GetName()) {
			parts = append(parts, describeSoftware(sdk))
		}
	}
	if !n.wanted.GetInImage() {
		parts = append(parts, describeSoftware(n.wanted.GetCompiler()))
	}
	parts = slices.DeleteFunc(append(parts, n.describeHardware()...), func(part string) bool { return part == "" })
	return cmp.Or(strings.Join(parts, ", "), "any node")
}

func describeSoftware(wanted *kilnv1.SdkRequirement) string {
	return strings.TrimSpace(strings.TrimSuffix(wanted.GetName()+" "+wanted.GetVersion(), " "+constraint.Any))
}
