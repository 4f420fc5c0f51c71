package server

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/logfile"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

var refusalCodes = map[refusal.Kind]codes.Code{
	refusal.Invalid:         codes.InvalidArgument,
	refusal.NotFound:        codes.NotFound,
	refusal.Conflict:        codes.AlreadyExists,
	refusal.Unauthenticated: codes.Unauthenticated,
	refusal.Denied:          codes.PermissionDenied,
	refusal.Unfit:           codes.FailedPrecondition,
	refusal.Stale:           codes.Aborted,
}

func asStatus(err error) error {
	code := codes.Internal
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	switch _, isStatus := status.FromError(err); {
	case isRefusal && refused.Detail != nil:
		detailed, _ := status.New(refusalCodes[refused.Kind], err.Error()).WithDetails(refused.Detail) // That fails only for the code OK.
		return detailed.Err()
	case isRefusal:
		code = refusalCodes[refused.Kind]
	case isStatus:
		return err
	case errtype.Is[*recipe.Error](err), errtype.Is[*tree.LimitError](err), errtype.Is[*blob.MismatchError](err), errors.Is(err, tree.ErrMalformed):
		code = codes.InvalidArgument
	case errors.Is(err, logfile.ErrGap):
		code = codes.OutOfRange
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	default:
		err = fmt.Errorf("the coordinator failed: %w", err)
	}
	return status.Error(code, err.Error())
}

// fullDisk returns the status that tells an agent to keep its data and try again.
func fullDisk(caller *kilnv1.Token, cause error) error {
	code := codes.ResourceExhausted
	if caller.GetNode() != "" {
		code = codes.Unavailable
	}
	return status.Errorf(code, "the coordinator's disk is full (%v); nothing is lost, and this works again once its admin has made room", cause)
}
