package shells

import (
	"context"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/refusal"
)

// Shell joins a user's call to an agent's. It is in memory only, and does not outlast a connection.
type Shell struct {
	Spec   *kilnv1.ShellSpec
	Input  Relay[*kilnv1.ShellInput]
	Output Relay[*kilnv1.ShellOutput]
	// End has the agent stop the shell's processes. The user is told the first cause.
	End context.CancelCauseFunc

	// Notice, if set, is for the user, before all else.
	Notice string

	id, node string
	caller   *kilnv1.Token
	// job is zero for a shell on a node.
	job jobID
	// guests are the users that it lets into its job. host is the shell that has let its own user in, if any.
	guests []string
	// reaches has the nodes of the running job that it has joined.
	reaches []string
	host    *Shell
	// ended is closed when the shell has ended.
	ended   <-chan struct{}
	session *farm.Session
	// answered is guarded by the lock of Shells.
	answered bool
}

type jobID struct {
	build uint64
	index int
}

// Lost returns the error with which a shell ends when its agent is gone.
func (s *Shell) Lost() error {
	return refusal.New(refusal.Unfit, "the shell has ended, since the agent on %s has stopped, or is out of reach", s.node)
}

// Relay hands one direction's messages over, until the shell ends.
type Relay[T any] struct {
	shell    context.Context
	messages chan T
}

// Put waits until the message is taken, or the shell has ended.
func (r Relay[T]) Put(message T) {
	select {
	case r.messages <- message:
	case <-r.shell.Done():
	}
}

// Take returns the next message, or why the shell has ended.
func (r Relay[T]) Take() (message T, err error) {
	select {
	case message = <-r.messages:
	case <-r.shell.Done():
		err = context.Cause(r.shell)
	}
	return message, err
}
