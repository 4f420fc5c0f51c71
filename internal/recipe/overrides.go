package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe/constraint"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// override applies the command line's options to a target's settings, except for the architectures.
func (s *settings) override(o *kilnv1.Overrides) error {
	if err := s.addConfigureArgs(o.GetConfigureArgs()); err != nil {
		return &Error{Cause: "the arguments for configure: " + err.Error()}
	}
	for _, variable := range o.GetEnv() {
		if err := cmp.Or(checkVariable(variable.GetName()), checkBraces(variable.GetValue(), variable.GetName())); err != nil {
			return &Error{Cause: "--env: " + err.Error()}
		}
		s.env = append(s.env, variable)
	}
	sdks := map[string]choice{}
	for _, sdk := range o.GetSdks() {
		if err := CheckName(sdk.GetName()); err != nil {
			return &Error{Cause: "--sdk: " + err.Error()}
		}
		if _, err := constraint.ParseConstraint(sdk.GetVersion()); err != nil {
			return &Error{Cause: fmt.Sprintf("--sdk %s: %v", sdk.GetName(), err)}
		}
		name := strings.ToLower(sdk.GetName())
		sdks[name] = choice{values: append(sdks[name].values, sdk.GetVersion()), isList: len(sdks[name].values) > 0}
	}
	maps.Copy(s.sdks, sdks)
	maps.Copy(s.labels, o.GetLabels())
	s.node, s.repair = o.GetNode(), s.repair && !o.GetNoRepair()
	s.fullHistory = s.fullHistory || o.GetFullHistory()
	return s.overrideContainer(o)
}

func overriddenArches(o *kilnv1.Overrides) (choice, error) {
	var arches choice
	for _, name := range o.GetArches() {
		arch, err := Arch(name)
		if err != nil {
			return arches, &Error{Cause: "--arch: " + err.Error()}
		}
		if !slices.Contains(arches.values, arch) {
			arches.values = append(arches.values, arch)
		}
	}
	arches.isList = len(arches.values) > 1
	return arches, nil
}
