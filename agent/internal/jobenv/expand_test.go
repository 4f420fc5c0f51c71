package jobenv

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kiln/kiln/agent/internal/verdict"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func assigned(assignments ...string) (Variables, error) {
	var variables []*kilnv1.Variable
	for _, text := range assignments {
		name, value, _ := strings.Cut(text, "=")
		variables = append(variables, &kilnv1.Variable{Name: name, Value: value})
	}
	env := Variables{"PATH": "/bin", "EMPTY": ""}
	return env, env.assign(variables)
}

func TestVariablesExpand(t *testing.T) {
	env, err := assigned("ALL=${FLAGS} ${PATH}${EMPTY}", "FLAGS=-O2", "PATH=/x:${PATH}", "FLAGS=${FLAGS} -g", "RPATH=$ORIGIN $${ORIGIN} $$ ${", "B=${UNSET:--O1}${PATH:-no}")
	want := "ALL=-O2 -g /x:/bin|B=-O1/x:/bin|EMPTY=|FLAGS=-O2 -g|PATH=/x:/bin|RPATH=$ORIGIN ${ORIGIN} $$ ${"
	if got := strings.Join(env.List(), "|"); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWrongVariablesFailTheJob(t *testing.T) {
	doubling := []string{"V0=x"}
	for i := range 60 {
		doubling = append(doubling, fmt.Sprintf("V%d=${V%d}${V%[2]d}", i+1, i))
	}
	for cause, assignments := range map[string][]string{
		"env A uses ${A}, which is not set": {"A=${A}"}, "break the circle": {"A=${B}", "B=${A}"}, "128 KiB": doubling,
	} {
		if _, err := assigned(assignments...); verdict.StateFor(err) != kilnv1.State_STATE_FAILED || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}
