package compare

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestSettingsReadAsARecipeHasThem(t *testing.T) {
	spec := &kilnv1.JobSpec{NoRepair: true, FullHistory: true, ConfigureArgs: []string{"--a", "CFLAGS=-O2 -g"}, Expect: &kilnv1.Expectations{Defines: []string{"X"}},
		Tests: &kilnv1.TestOptions{Repeat: 1}}
	got := settings(Side{Kept: &kilnv1.GetJobRecordResponse{Spec: spec}}, false)
	if want := (values{"repair": "false", "git": "full", "configure": "--a 'CFLAGS=-O2 -g'", "expect.defines": "X"}); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatEveryReleaseSetsIsNoDifference(t *testing.T) {
	side := func(origin string, spec *kilnv1.JobSpec) Side {
		return Side{Build: &kilnv1.Build{Origin: origin}, Kept: &kilnv1.GetJobRecordResponse{Spec: spec}}
	}
	versionSuffix := func(date int64, noRepair bool, env ...*kilnv1.Variable) Side {
		return side(kilnv1.OriginRelease, &kilnv1.JobSpec{Clean: true, FullHistory: true, NoRepair: noRepair, FixedIdentity: true, MustPublish: true,
			Steps: []*kilnv1.StepSpec{{Name: "make"}}, Env: append(recipe.ReleaseEnv(time.Unix(date, 0)), env...)})
	}
	plain := side(kilnv1.OriginClient, &kilnv1.JobSpec{Steps: []*kilnv1.StepSpec{{Name: "make"}, {Name: "dist", Command: "make dist"}}})
	for name, c := range map[string]struct {
		a, b Side
		want []Change
	}{
		"a build":         {versionSuffix(1, true), plain, nil},
		"a later release": {versionSuffix(1, true), versionSuffix(2, true), nil},
		"its own TZ":      {plain, versionSuffix(1, true, &kilnv1.Variable{Name: "TZ", Value: "CET"}), []Change{{Name: "env.TZ", Kind: Added, B: "CET"}}},
		"its own repair":  {versionSuffix(1, true), versionSuffix(1, false), []Change{{Name: "repair", Kind: Removed, A: "false"}}},
	} {
		if got := new(Pair).recipes(c.a, c.b); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
