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
	before, reasonA := read(a)
	after, reasonB := read(b)
	if p.addGapIfAny(name, a, b, reasonA, reasonB) {
		return []Change{}
	}
	return changes(before, after)
}

func (p *Pair) addGapIfAny(part string, a, b Side, reasonA, reasonB string) bool {
	switch {
	case reasonA == "" && reasonB == "":
		return false
	case reasonA == reasonB:
		p.addGap(part, "each "+reasonA)
	case reasonA != "" && reasonB != "":
		p.addGap(part, a.Label+" "+reasonA+", and "+b.Label+" "+reasonB)
	case reasonA != "":
		p.addGap(part, a.Label+" "+reasonA)
	default:
		p.addGap(part, b.Label+" "+reasonB)
	}
	return true
}

func reasonIf(lacking bool, why string) string {
	if lacking {
		return why
	}
	return ""
}

func whyNoResult(s Side) string { return reasonIf(len(s.result().GetSteps()) == 0, "did not run") }

func findings(s Side) (values, string) {
	found := values{}
	for _, f := range s.result().GetFindings() {
		found[fmt.Sprintf("%s: %s [%s]", f.GetSeverity().Word(), f.GetSummary(), f.GetKind())] = ""
	}
	return found, whyNoResult(s)
}

// toolchain has all the compilers and build tools of the node.
func toolchain(s Side) (values, string) {
	tools := values{}
	for _, tool := range s.result().GetToolchain() {
		tools.add(tool.GetName(), versionIn(tool.GetVersion(), tool.GetPath()))
	}
	return tools, whyNoResult(s)
}

func sdks(s Side) (values, string) {
	found := values{}
	for _, sdk := range s.result().GetSdks() {
		found.add(sdk.GetName(), versionIn(sdk.GetVersion(), sdk.GetPath()))
	}
	for _, use := range s.Job.GetUses() {
		found[use.GetName()] = fmt.Sprintf("%s of build %d", use.GetJob(), use.GetBuildId())
	}
	return found, whyNoResult(s)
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
	return found, reasonIf(len(found) == 0, "recorded none")
}

// warnings compares compiler warnings by fingerprint, so a warning that has only moved to another line is no change.
func (p *Pair) warnings(a, b Side) []Change {
	lack := func(s Side) string { return reasonIf(s.result().GetWarnings() == nil, "did not get to make") }
	list := []Change{}
	if p.addGapIfAny("warnings", a, b, lack(a), lack(b)) {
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
		known[w.GetFingerprint()]--
		if known[w.GetFingerprint()] < 0 {
			only = append(only, w)
		}
	}
	if len(only) > 0 && slices.ContainsFunc(other.result().GetSteps(), isFailedMake) {
		p.addGap("warnings", other.Label+" stopped in make, and may not have come to some that "+s.Label+" has")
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
