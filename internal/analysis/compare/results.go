package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// part compares the values that read returns for each job. If read gives a reason why a job has none, part records a gap
// instead.
func (p *Pair) part(name string, a, b Side, read func(Side) (_ values, lack string)) []Change {
	before, lackOfA := read(a)
	after, lackOfB := read(b)
	if p.missAny(name, a, b, lackOfA, lackOfB) {
		return []Change{}
	}
	return changes(before, after)
}

func (p *Pair) missAny(part string, a, b Side, lackOfA, lackOfB string) bool {
	switch {
	case lackOfA == "" && lackOfB == "":
		return false
	case lackOfA == lackOfB:
		p.miss(part, "each "+lackOfA)
	case lackOfA != "" && lackOfB != "":
		p.miss(part, a.Label+" "+lackOfA+", and "+b.Label+" "+lackOfB)
	case lackOfA != "":
		p.miss(part, a.Label+" "+lackOfA)
	default:
		p.miss(part, b.Label+" "+lackOfB)
	}
	return true
}

func lackIf(lacking bool, why string) string {
	if lacking {
		return why
	}
	return ""
}

func lackOfRun(s Side) string { return lackIf(len(s.result().GetSteps()) == 0, "did not run") }

func findings(s Side) (values, string) {
	found := values{}
	for _, f := range s.result().GetFindings() {
		found[fmt.Sprintf("%s: %s [%s]", f.GetSeverity().Word(), f.GetSummary(), f.GetKind())] = ""
	}
	return found, lackOfRun(s)
}

// toolchain has all the compilers and build tools of the node.
func toolchain(s Side) (values, string) {
	tools := values{}
	for _, tool := range s.result().GetToolchain() {
		tools.add(tool.GetName(), versionIn(tool.GetVersion(), tool.GetPath()))
	}
	return tools, lackOfRun(s)
}

func sdks(s Side) (values, string) {
	found := values{}
	for _, sdk := range s.result().GetSdks() {
		found.add(sdk.GetName(), versionIn(sdk.GetVersion(), sdk.GetPath()))
	}
	for _, use := range s.Job.GetUses() {
		found[use.GetName()] = fmt.Sprintf("%s of build %d", use.GetJob(), use.GetBuildId())
	}
	return found, lackOfRun(s)
}

func versionIn(version, path string) string { return cmp.Or(version, "no version") + " in " + path }

// add keeps all the values of a name that comes several times.
func (v values) add(name, value string) {
	if earlier, repeated := v[name]; repeated {
		value = earlier + ", " + value
	}
	v[name] = value
}

func defines(s Side) (values, string) {
	found := values{}
	for _, define := range s.Kept.GetRecord().GetDefines() {
		found[define.GetName()] = define.GetValue()
	}
	return found, lackIf(len(found) == 0, "recorded none")
}

// warnings compares compiler warnings by fingerprint, so a warning that has only moved to another line is no change.
func (p *Pair) warnings(a, b Side) []Change {
	lack := func(s Side) string { return lackIf(s.result().GetWarnings() == nil, "did not get to make") }
	list := []Change{}
	if p.missAny("warnings", a, b, lack(a), lack(b)) {
		return list
	}
	for _, w := range p.warningsOnlyOf(a, b) {
		list = append(list, Change{Name: placeOf(w), Kind: Removed, A: textOf(w)})
	}
	for _, w := range p.warningsOnlyOf(b, a) {
		list = append(list, Change{Name: placeOf(w), Kind: Added, B: textOf(w)})
	}
	return list
}

func (p *Pair) warningsOnlyOf(s, other Side) []*kilnv1.Warning {
	known := map[string]int{}
	for _, w := range other.Kept.GetRecord().GetWarnings() {
		known[w.GetFingerprint()]++
	}
	var only []*kilnv1.Warning
	for _, w := range s.Kept.GetRecord().GetWarnings() {
		if known[w.GetFingerprint()]--; known[w.GetFingerprint()] < 0 {
			only = append(only, w)
		}
	}
	if len(only) > 0 && slices.ContainsFunc(other.result().GetSteps(), isFailedMake) {
		p.miss("warnings", other.Label+" stopped in make, and may not have come to some that "+s.Label+" has")
		return nil
	}
	return only
}

func isFailedMake(step *kilnv1.Step) bool {
	return step.GetName() == recipe.StepMake && step.GetState() == kilnv1.StepState_STEP_STATE_FAILED
}

func placeOf(w *kilnv1.Warning) string { return fmt.Sprintf("%s:%d", w.GetFile(), w.GetLine()) }

func textOf(w *kilnv1.Warning) string {
	return strings.TrimSuffix(w.GetMessage()+" ["+w.GetFlag()+"]", " []")
}
