package app

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/cli/internal/view"
)

// ConfirmRemoved says that the named thing is gone.
func (a *App) ConfirmRemoved(verb, name string) error {
	return Output(a, struct {
		Name string `json:"name"`
	}{name}, func() { a.Out.Linef("%s %s.", verb, name) })
}

// Exit prints a command's error, and returns the exit code.
func (a *App) Exit(ctx context.Context, command *cobra.Command, err error) int {
	code, silent := errors.AsType[exit.Code](err)
	switch {
	case err == nil, silent:
	case ctx.Err() != nil:
		code = exit.Interrupted
	case !a.ran:
		code = exit.Usage
		a.Status.Linef("kiln: %s\nSee '%s --help'.", strings.TrimSpace(err.Error()), command.CommandPath())
	default:
		code = exit.CodeFor(err)
		a.Status.Linef("kiln: %s", a.Describe(err))
	}
	if lost := a.Out.Err(); lost != nil && (err == nil || silent) {
		a.Status.Linef("kiln: the output is lost: %v", lost)
		code = cmp.Or(code, exit.NoVerdict)
	}
	return int(code)
}

// Describe returns an error's text without gRPC's wrapping.
func (a *App) Describe(err error) string {
	fromCall, ok := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err)
	if !ok {
		return err.Error()
	}
	message := fromCall.GRPCStatus().Message()
	if code := fromCall.GRPCStatus().Code(); code == codes.Unavailable && a.Farm != nil {
		message = a.Farm.Unreachable(message)
	} else if code == codes.Unimplemented {
		message = "the coordinator is too old for this command; ask its admin to upgrade it"
	}
	return strings.Replace(err.Error(), fromCall.Error(), message, 1)
}

// Output prints value under --json. Otherwise it calls text to print it.
func Output[T any](a *App, value T, text func()) error {
	if a.JSON {
		return view.WriteJSON(a.Out, value)
	}
	text()
	return nil
}

// OutputList is Output for a table. It prints hint if there are no rows.
func OutputList[Row, T any](a *App, rows []Row, convert func(Row) T, hint string, table func(*term.Stream, []Row)) error {
	return Output(a, view.Each(rows, convert), func() {
		if len(rows) == 0 {
			a.Status.Linef("%s", hint)
		} else {
			table(a.Out, rows)
		}
	})
}
