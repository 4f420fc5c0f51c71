package view

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// StepIn returns a job's first step that is in a state, or nil.
func StepIn(j *kilnv1.Job, state kilnv1.StepState) *kilnv1.Step {
	steps := describe.Steps(j)
	if i := slices.IndexFunc(steps, func(s *kilnv1.Step) bool { return s.GetState() == state }); i >= 0 {
		return steps[i]
	}
	return nil
}

// HasAhead reports whether a job has yet to finish any of the named steps.
func HasAhead(j *kilnv1.Job, names ...string) bool {
	return slices.ContainsFunc(describe.Steps(j), func(s *kilnv1.Step) bool {
		unfinished := s.GetState() == kilnv1.StepState_STEP_STATE_PENDING || s.GetState() == kilnv1.StepState_STEP_STATE_RUNNING
		return unfinished && slices.Contains(names, s.GetName())
	})
}

var stateStyles = map[string]term.Style{
	"passed": term.Green, "published": term.Green, "online": term.Green, "failed": term.Red, "errored": term.Red, "running": term.Cyan,
	"queued": term.Yellow, "cancelled": term.Yellow, "offline": term.Yellow, "drained": term.Yellow, "unfit": term.Red,
	"flaky": term.Yellow, "skipped": term.Faint, "reused": term.Faint, "pending": term.Faint,
}

// state paints a state's word, so that colour is never the only sign.
func state[S interface{ Word() string }](out *term.Stream, s S) string {
	return out.Paint(stateStyles[s.Word()], s.Word())
}

func place(j *kilnv1.Job) string {
	if attempt := describe.Attempt(j); attempt != nil {
		return fmt.Sprintf("%s (%s)", describe.Nodes(attempt), describe.RunsOn(j))
	}
	return ""
}
