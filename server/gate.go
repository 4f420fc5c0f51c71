package server

import (
	"cmp"
	"context"
	"runtime/debug"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/web"
)

// gate is the interceptor around every call. It authenticates and authorizes callers, and turns errors into gRPC statuses.
type gate struct {
	tokens  credentialChecker
	record  func(*kilnv1.AuditEvent)
	log     *zap.Logger
	denials *denials
}

// A credentialChecker knows tokens, or browsers' sessions.
type credentialChecker interface {
	Authenticate(text string) (*kilnv1.Token, error)
	Revoked() <-chan struct{}
}

type callerKey struct{}

// callerOf returns the token that the gate let in.
func callerOf(ctx context.Context) *kilnv1.Token {
	caller, _ := ctx.Value(callerKey{}).(*kilnv1.Token)
	return caller
}

func callerWithAddress(ctx context.Context) auth.Caller {
	caller := auth.Caller{Token: callerOf(ctx)}
	if from, known := peer.FromContext(ctx); known && from.Addr.Network() == inProcess {
		caller.Address = strings.Join(metadata.ValueFromIncomingContext(ctx, web.AddressHeader), "")
	} else if known {
		caller.Address = from.Addr.String()
	}
	return caller
}

func (g gate) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	ctx, err = g.admit(ctx, info.FullMethod)
	defer func() { g.addToTrail(ctx, info.FullMethod, request, reply, err) }()
	defer g.finish(ctx, info.FullMethod, &err)
	if err != nil {
		return nil, err
	}
	return handler(ctx, request)
}

func (g gate) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	ctx, err := g.admit(stream.Context(), info.FullMethod)
	defer func() { g.addToTrail(ctx, info.FullMethod, nil, nil, err) }()
	defer g.finish(ctx, info.FullMethod, &err)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if !auth.IsPublic(info.FullMethod) {
		go g.cancelWithToken(ctx, info.FullMethod, cancel)
	}
	return handler(service, guardedStream{stream, ctx})
}

// rejectUnauthenticated checks the headers early, because gRPC reads and decodes a request before any interceptor runs.
func (g gate) rejectUnauthenticated(ctx context.Context, call *tap.Info) (context.Context, error) {
	if auth.IsPublic(call.FullMethodName) {
		return ctx, nil
	}
	if _, err := g.authenticate(call.Header.Get("authorization")); err != nil {
		return nil, asStatus(err)
	}
	return ctx, nil
}

func (g gate) authenticate(headers []string) (*kilnv1.Token, error) {
	if len(headers) == 0 {
		return nil, refusal.New(refusal.Unauthenticated, "this call needs a token, as the header 'authorization: Bearer TOKEN'")
	}
	return g.tokens.Authenticate(strings.TrimPrefix(headers[0], "Bearer "))
}

func (g gate) admit(ctx context.Context, method string) (context.Context, error) {
	if auth.IsPublic(method) {
		return ctx, nil
	}
	caller, err := g.authenticate(metadata.ValueFromIncomingContext(ctx, "authorization"))
	if err != nil {
		return ctx, err
	}
	return context.WithValue(ctx, callerKey{}, caller), auth.Authorize(caller, method)
}

// cancelWithToken ends a stream when its token is revoked, or expires.
func (g gate) cancelWithToken(ctx context.Context, method string, cancel context.CancelCauseFunc) {
	for ctx.Err() == nil {
		revoked := g.tokens.Revoked()
		if _, err := g.admit(ctx, method); err != nil {
			cancel(err)
		}
		var expired <-chan time.Time
		if end := callerOf(ctx).GetExpiresAt(); end != nil {
			expired = time.After(time.Until(end.AsTime()))
		}
		select {
		case <-revoked:
		case <-expired:
		case <-ctx.Done():
		}
	}
}

// guardedStream carries no more messages once its caller's token is revoked.
type guardedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s guardedStream) Context() context.Context { return s.ctx }

func (s guardedStream) SendMsg(message any) error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

// RecvMsg returns when the token is revoked, even if the caller is silent. The abandoned read ends with the call.
func (s guardedStream) RecvMsg(message any) error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	received := make(chan error, 1)
	go func() { received <- s.ServerStream.RecvMsg(message) }()
	select {
	case err := <-received:
		return cmp.Or(context.Cause(s.ctx), err)
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// finish turns a call's error into a status, and a panic too: one bad request must not end the coordinator.
func (g gate) finish(ctx context.Context, method string, err *error) {
	if problem := recover(); problem != nil {
		g.log.Error("call panicked", zap.String("method", method), zap.Any("panic", problem), zap.ByteString("stack", debug.Stack()))
		*err = status.Error(codes.Internal, "the coordinator met a fault of its own; its log has the details")
	} else if disk.IsFull(*err) {
		*err = fullDisk(callerOf(ctx), *err)
	} else if *err != nil {
		if *err = asStatus(*err); status.Code(*err) == codes.Internal {
			g.log.Error("call failed", zap.String("method", method), zap.Error(*err))
		}
	}
}
