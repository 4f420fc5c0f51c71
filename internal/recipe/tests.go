package recipe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// testSettings say how a target's check step runs its tests.
type testSettings struct {
	testEnv     []*kilnv1.Variable
	reports     []string
	testRetries int32
}

const maxTestRetries, maxTestRepeats = 10, 10_000

// MaxTestGlobs is how many tests a build can name.
const MaxTestGlobs = 1000

func (s *settings) readTestEnv(p pair) error {
	variables, err := readVariables(p)
	s.testEnv = append(slices.Clip(s.testEnv), variables...)
	return err
}

func (s *settings) readTestRetries(p pair) error {
	text, err := scalar(p)
	count, parseErr := strconv.ParseUint(text, 10, 8)
	if err == nil && (parseErr != nil || count > maxTestRetries) {
		return at(p.value, "test_retries takes a number from 0 to %d, not %.120q", maxTestRetries, text)
	}
	s.testRetries = int32(count)
	return err
}

// testOptions returns nil for a job that neither the recipe nor the command line says anything of tests for.
func (s *settings) testOptions(given *kilnv1.TestOptions) (*kilnv1.TestOptions, error) {
	if given == nil && len(s.testEnv)+len(s.reports)+int(s.testRetries) == 0 {
		return nil, nil //nolint:nilnil // See above.
	}
	for _, variable := range given.GetEnv() {
		if err := cmp.Or(checkVariable(variable.GetName()), checkBraces(variable.GetValue(), variable.GetName())); err != nil {
			return nil, &Error{Cause: "--test-env: " + err.Error()}
		}
	}
	isInvalid := func(glob string) bool { return glob == "" || len(glob) > 1000 || strings.ContainsAny(glob, "\x00\n") }
	switch {
	case given.GetRepeat() < 0 || given.GetRepeat() > maxTestRepeats:
		return nil, &Error{Cause: fmt.Sprintf("--repeat takes a number from 1 to %d", maxTestRepeats)}
	case len(given.GetOnly()) > MaxTestGlobs:
		return nil, &Error{Cause: fmt.Sprintf("at most %d tests can be named; choose them with a glob in --only, or run them all", MaxTestGlobs)}
	case slices.ContainsFunc(given.GetOnly(), isInvalid):
		return nil, &Error{Cause: "--only takes a test's name, or a glob like 'ucp*'"}
	}
	return &kilnv1.TestOptions{Env: slices.Concat(s.testEnv, given.GetEnv()), Only: given.GetOnly(), Repeat: given.GetRepeat(), Retries: s.testRetries, Reports: s.reports}, nil
}

// withCheck adds the check step to steps that lack it. It comes last, but before an audit that ends them.
func (s *settings) withCheck(steps []*kilnv1.StepSpec) []*kilnv1.StepSpec {
	if slices.ContainsFunc(steps, isNamed(StepCheck)) {
		return steps
	}
	check, at := &kilnv1.StepSpec{Name: StepCheck, Implied: true}, len(steps)
	if command, ok := s.commands[StepCheck]; ok {
		check.Command, check.Implied = command.value.Value, false
	}
	if at > 0 && steps[at-1].GetName() == StepAudit {
		at--
	}
	return slices.Insert(steps, at, check)
}
