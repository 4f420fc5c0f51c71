// Package refusal has the errors by which the coordinator says no. Any other error is a fault of its own.
package refusal

import (
	"fmt"

	"google.golang.org/protobuf/protoadapt"
)

// Kind is the ground for a refusal.
type Kind int

// The grounds.
const (
	Invalid         Kind = iota + 1 // a wrong request, or one past a limit
	NotFound                        // no such build, recipe, node or token
	Conflict                        // the name is taken
	Unauthenticated                 // no valid token
	Denied                          // a valid token that may not do this
	Unfit                           // the farm is not in a state to do this
	Stale                           // an attempt or a session that has been replaced
)

// Error is a refusal, in words for the caller.
type Error struct {
	Kind    Kind
	Message string
	// Detail, if set, lets a client put the refusal in its own words.
	Detail protoadapt.MessageV1
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
