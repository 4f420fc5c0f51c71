// Package exit maps errors and verdicts to kiln's exit codes.
package exit

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/saves"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ForFindings returns err, or else Failed if one of the findings is an error.
func ForFindings(findings []*kilnv1.Finding, err error) error {
	if err == nil && finding.HasError(findings) {
		return Failed
	}
	return err
}

// ForState returns nil for a build or release that has passed, and else its Code.
func ForState(ended interface{ GetState() kilnv1.State }) error {
	switch ended.GetState() { //nolint:exhaustive // Every other state is no verdict.
	case kilnv1.State_STATE_PASSED:
		return nil
	case kilnv1.State_STATE_FAILED:
		return Failed
	}
	return NoVerdict
}

// Code is an exit code. It is also an error, for a command that has already printed all there is to say.
type Code int

// The exit codes, which docs/cli.md explains.
const (
	Failed      Code = 1
	Usage       Code = 2
	NoVerdict   Code = 3
	Interrupted Code = 130
)

func (c Code) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

type usageError struct{ error }

// AsUsage marks an error as the fault of the command line or of the files that it names.
func AsUsage(err error) error { return usageError{err} }

// Usagef formats an error that exits with Usage.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// CodeFor chooses the exit code for an error.
func CodeFor(err error) Code {
	switch code := status.Code(err); {
	case errtype.Is[usageError](err), errtype.Is[*recipe.Error](err), errtype.Is[*tree.LimitError](err), errtype.Is[*source.UnfitError](err), errtype.Is[*client.OccupiedError](err),
		errtype.Is[*saves.LimitError](err), code == codes.InvalidArgument, code == codes.NotFound, code == codes.AlreadyExists:
		return Usage
	default:
		return NoVerdict
	}
}
