// Package verdict distinguishes a failure of the build from an error of the farm.
package verdict

import (
	"fmt"

	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Failure is a verdict: the build failed, and would fail again. Any other error is the node's.
type Failure struct {
	Reason string
	// Remedy says what to change. It is set for a failure that no step's log explains.
	Remedy string
	// Kind is the kind of finding to report. It is set when the cause is known without reading the log.
	Kind string
}

func (f *Failure) Error() string {
	if f.Remedy == "" {
		return f.Reason
	}
	return f.Reason + "; " + f.Remedy
}

// Failf returns a Failure with no kind.
func Failf(format string, args ...any) *Failure {
	return &Failure{Reason: fmt.Sprintf(format, args...)}
}

// WithRemedy sets the failure's remedy, and returns the failure.
func (f *Failure) WithRemedy(remedy string) *Failure {
	f.Remedy = remedy
	return f
}

// IsFailure reports whether err is a verdict.
func IsFailure(err error) bool {
	return errtype.Is[*Failure](err)
}

// StopError ends a job's context when the coordinator asks for that.
type StopError struct{ Reason string }

func (e *StopError) Error() string { return e.Reason }

// StateFor returns the state of a job that has ended with err.
func StateFor(err error) kilnv1.State {
	switch {
	case err == nil:
		return kilnv1.State_STATE_PASSED
	case IsFailure(err):
		return kilnv1.State_STATE_FAILED
	case errtype.Is[*StopError](err):
		return kilnv1.State_STATE_CANCELLED
	}
	return kilnv1.State_STATE_ERRORED
}
