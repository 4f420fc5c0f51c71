package server

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/githistory"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/shells"
	"github.com/kiln/kiln/server/internal/store"
)

type agentService struct {
	kilnv1.UnimplementedAgentServiceServer
	farm      *farm.Farm
	shells    *shells.Shells
	histories *githistory.Broker
	store     *store.Store
	images    *images.Images
}

func (s agentService) Join(ctx context.Context, request *kilnv1.JoinRequest) (*kilnv1.JoinResponse, error) {
	return &kilnv1.JoinResponse{}, s.farm.Join(callerOf(ctx), request)
}

func (s agentService) Session(stream kilnv1.AgentService_SessionServer) error {
	first, err := stream.Recv()
	if err != nil {
		return ignoreEOF(err)
	}
	session, err := s.farm.Connect(stream.Context(), callerOf(stream.Context()), first.GetHello())
	if err != nil {
		return err
	}
	defer session.Close()
	go func() { // It ends with the call, which fails its Recv.
		defer session.Close()
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			session.Heartbeat()
			if request.GetFitness() != nil {
				session.SetFitness(request.GetFitness())
			}
		}
	}()
	for {
		messages, err := session.Next(stream.Context())
		if err != nil {
			return err
		}
		for _, message := range messages {
			if err := stream.Send(message); err != nil {
				return err
			}
		}
	}
}

func (s agentService) FetchSource(request *kilnv1.FetchSourceRequest, stream kilnv1.AgentService_FetchSourceServer) error {
	have, err := parseDigests(request.GetHaveTrees())
	if err != nil {
		return err
	}
	send := func(chunk []byte) error { return stream.Send(&kilnv1.FetchSourceResponse{Data: chunk}) }
	if request.GetShell() != "" {
		return s.shells.SendTree(callerOf(stream.Context()), request.GetShell(), request.GetUse(), have, send)
	}
	attempt, err := s.farm.Attempt(callerOf(stream.Context()), request.GetAttempt())
	if err != nil {
		return err
	}
	if request.GetUse() != "" {
		return attempt.SendUse(request.GetUse(), have, send)
	}
	return attempt.SendSource(request.GetHistory(), have, send)
}

func (s agentService) AwaitHistory(ctx context.Context, request *kilnv1.AwaitHistoryRequest) (*kilnv1.AwaitHistoryResponse, error) {
	if _, err := s.farm.Attempt(callerOf(ctx), request.GetAttempt()); err != nil {
		return nil, err
	}
	history, err := s.histories.Await(ctx, request.GetAttempt().GetBuildId())
	return &kilnv1.AwaitHistoryResponse{History: history}, err
}

func (s agentService) Report(stream kilnv1.AgentService_ReportServer) error {
	request, err := stream.Recv()
	if err != nil {
		return ignoreEOF(err)
	}
	attempt, err := s.farm.Attempt(callerOf(stream.Context()), request.GetAttempt())
	if err != nil {
		return err
	}
	err = stream.Send(&kilnv1.ReportResponse{LogSize: attempt.LogSize()})
	for tests := 0; err == nil; {
		if request, err = stream.Recv(); err != nil {
			return ignoreEOF(err)
		}
		switch message := request.GetMessage().(type) {
		case *kilnv1.ReportRequest_Log:
			err = attempt.AppendLog(message.Log)
		case *kilnv1.ReportRequest_Progress:
			err = attempt.Progress(message.Progress)
		case *kilnv1.ReportRequest_Tests:
			attempt.SetTests(tests, message.Tests.GetTests())
			tests += len(message.Tests.GetTests())
		}
	}
	return err
}

func (s agentService) Finish(ctx context.Context, request *kilnv1.FinishRequest) (*kilnv1.FinishResponse, error) {
	attempt, err := s.farm.Attempt(callerOf(ctx), request.GetAttempt())
	if err != nil {
		return nil, err
	}
	return attempt.Finish(request.GetResult())
}

func (s agentService) ClaimAutogen(ctx context.Context, request *kilnv1.ClaimAutogenRequest) (*kilnv1.ClaimAutogenResponse, error) {
	attempt, err := s.farm.Attempt(callerOf(ctx), request.GetAttempt())
	if err != nil {
		return nil, err
	}
	offers, err := attempt.ClaimAutogen(ctx, request.GetKey())
	return &kilnv1.ClaimAutogenResponse{Offers: offers}, err
}

func (s agentService) ShareAutogen(ctx context.Context, request *kilnv1.ShareAutogenRequest) (*kilnv1.ShareAutogenResponse, error) {
	attempt, err := s.farm.Attempt(callerOf(ctx), request.GetAttempt())
	if err != nil {
		return nil, err
	}
	return &kilnv1.ShareAutogenResponse{}, attempt.ShareAutogen(request.GetKey(), request.GetCheckpoint())
}

func (s agentService) FetchAutogen(request *kilnv1.FetchAutogenRequest, stream kilnv1.AgentService_FetchAutogenServer) error {
	attempt, err := s.farm.Attempt(callerOf(stream.Context()), request.GetAttempt())
	if err != nil {
		return err
	}
	return attempt.SendAutogen(request.GetKey(), request.GetOutputs(), func(chunk []byte) error {
		return stream.Send(&kilnv1.FetchAutogenResponse{Data: chunk})
	})
}

func (s agentService) PrepareImage(ctx context.Context, request *kilnv1.PrepareImageRequest) (*kilnv1.PrepareImageResponse, error) {
	attempt, err := s.farm.Attempt(callerOf(ctx), request.GetAttempt())
	if err != nil {
		return nil, err
	}
	source, sourceErr := s.store.Source(request.GetAttempt().GetBuildId())
	spec, specErr := s.store.Spec(request.GetAttempt().GetBuildId(), attempt.Job().GetTarget())
	if err := cmp.Or(sourceErr, specErr); err != nil {
		return nil, err
	}
	additions := images.Additions{Spec: spec, Source: blob.Digest(source.GetTree())}
	reply, err := s.images.NextTask(ctx, images.Attempt{Image: attempt.Job().GetImage(), Additions: additions, Ended: attempt.Ended()}, request)
	if err != nil || reply.GetTask() != nil {
		return reply, err
	}
	ready, err := attempt.ChooseInImage(reply.GetImage())
	reply.Task = &kilnv1.PrepareImageResponse_Ready{Ready: ready}
	return reply, err
}

func (s agentService) FetchLayer(request *kilnv1.FetchLayerRequest, stream kilnv1.AgentService_FetchLayerServer) error {
	attempt, err := s.farm.Attempt(callerOf(stream.Context()), request.GetAttempt())
	if err != nil {
		return err
	}
	w := transport.ChunkWriter(func(chunk []byte) error { return stream.Send(&kilnv1.FetchLayerResponse{Data: chunk}) })
	if err := s.images.SendLayer(w, attempt.Job().GetImage(), request); err != nil {
		return err
	}
	return w.Flush()
}

func (s agentService) MeetRun(ctx context.Context, request *kilnv1.MeetRunRequest) (*kilnv1.MeetRunResponse, error) {
	attempt, err := s.farm.Attempt(callerOf(ctx), request.GetAttempt())
	if err != nil {
		return nil, err
	}
	nodes, err := attempt.Meet(ctx, request.GetEndpoint())
	return &kilnv1.MeetRunResponse{Nodes: nodes}, err
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
