package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/saves"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/source"
)

// exitCode is also an error, for a command that has already said what there is to say.
type exitCode int

const (
	exitFailed      exitCode = 1
	exitUsage       exitCode = 2
	exitNoVerdict   exitCode = 3
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

type usageError struct{ error }

func wrongUsage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit reports a command's error, and chooses the exit code.
func (a *app) exit(ctx context.Context, command *cobra.Command, err error) int {
	code, silent := errors.AsType[exitCode](err)
	switch {
	case err == nil, silent:
	case ctx.Err() != nil:
		code = exitInterrupted
	case !a.ran:
		code = exitUsage
		a.status.Linef("kiln: %s\nSee '%s --help'.", strings.TrimSpace(err.Error()), command.CommandPath())
	default:
		code = codeFor(err)
		a.status.Linef("kiln: %s", a.describe(err))
	}
	if lost := a.out.Err(); lost != nil && (err == nil || silent) {
		a.status.Linef("kiln: the output is lost: %v", lost)
		code = cmp.Or(code, exitNoVerdict)
	}
	return int(code)
}

func codeFor(err error) exitCode {
	switch code := status.Code(err); {
	case is[usageError](err), is[*recipe.Error](err), is[*tree.LimitError](err), is[*source.UnfitError](err), is[*client.OccupiedError](err),
		is[*saves.LimitError](err), code == codes.InvalidArgument, code == codes.NotFound, code == codes.AlreadyExists:
		return exitUsage
	default:
		return exitNoVerdict
	}
}

// describe takes gRPC's wrapping off an error.
func (a *app) describe(err error) string {
	fromCall, ok := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err)
	if !ok {
		return err.Error()
	}
	message := fromCall.GRPCStatus().Message()
	if code := fromCall.GRPCStatus().Code(); code == codes.Unavailable && a.farm != nil {
		message = a.farm.Unreachable(message)
	} else if code == codes.Unimplemented {
		message = "the coordinator is too old for this command; ask its admin to upgrade it"
	}
	return strings.Replace(err.Error(), fromCall.Error(), message, 1)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
