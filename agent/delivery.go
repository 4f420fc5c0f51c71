package agent

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/agent/internal/multinode"
	"github.com/kiln/kiln/agent/internal/spool"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// delivery gets one attempt's log, outputs and result to the coordinator, however often the connection is lost.
type delivery struct {
	agent *agent
	ref   *kilnv1.AttemptRef
	spool *spool.Spool
	job   *job.Job
}

// report sends the log and the progress until the spool has ended.
func (d *delivery) report(ctx context.Context) error {
	return d.agent.retry(ctx, "report", func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := d.agent.coordinator.Report(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(&kilnv1.ReportRequest{Message: &kilnv1.ReportRequest_Attempt{Attempt: d.ref}}) // Recv has the reason for a failure.
		resume, err := stream.Recv()
		if err != nil {
			return err
		}
		// The coordinator sends nothing more, so this returns when the stream ends. A lost connection is noticed even while a step is silent.
		ended := make(chan error, 1)
		go func() {
			_, err := stream.Recv()
			ended <- err
			cancel()
		}()
		if err := d.send(ctx, stream, resume.GetLogSize()); err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
			return err
		}
		if err := <-ended; !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	})
}

func (d *delivery) send(ctx context.Context, stream kilnv1.AgentService_ReportClient, offset int64) error {
	var sent *kilnv1.Result
	for testsSent := 0; ; {
		state, changed := d.spool.State()
		var err error
		if offset, err = d.sendLog(stream, offset, state.Size); err != nil {
			return err
		} else if state.Ended {
			return stream.CloseSend()
		}
		const pageSize = 100 // With the longest outputs, that still fits a message.
		for page := range slices.Chunk(state.Tests[testsSent:], pageSize) {
			if err := stream.Send(&kilnv1.ReportRequest{Message: &kilnv1.ReportRequest_Tests{Tests: &kilnv1.TestResults{Tests: page}}}); err != nil {
				return err
			}
		}
		testsSent = len(state.Tests)
		if state.Progress != sent {
			sent = state.Progress
			if err := stream.Send(&kilnv1.ReportRequest{Message: &kilnv1.ReportRequest_Progress{Progress: sent}}); err != nil {
				return err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// sendLog returns the offset from which to go on.
func (d *delivery) sendLog(stream kilnv1.AgentService_ReportClient, offset, end int64) (int64, error) {
	for offset < end {
		start, data, err := d.spool.Read(offset, transport.ChunkSize)
		if err == nil {
			chunk := &kilnv1.LogChunk{Offset: start, Data: data, AfterGap: start > offset}
			err = stream.Send(&kilnv1.ReportRequest{Message: &kilnv1.ReportRequest_Log{Log: chunk}})
		}
		if err != nil {
			return 0, err
		}
		offset = start + int64(len(data))
	}
	return offset, nil
}

// finish sends the result to the coordinator. If that is impossible, the attempt ends as an error.
func (d *delivery) finish(ctx context.Context, result *kilnv1.Result) (*kilnv1.Result, error) {
	defer freeMemoryWhenIdle()
	err := d.agent.retry(ctx, "finish", func() error { return d.tryFinish(ctx, result) })
	if err == nil || ctx.Err() != nil || status.Code(err) == codes.Aborted {
		return result, err
	}
	d.job.Workspace.Discard("the last build's outputs could not be delivered")
	result.State, result.LogSize = kilnv1.State_STATE_ERRORED, 0
	result.InstalledTree, result.ArtifactTree, result.RecordTree = nil, nil, nil
	_, result.Blameless = status.FromError(err)
	result.Reason = strings.ToValidUTF8("delivering the outputs: "+status.Convert(err).Message(), "?")
	return result, d.sendResult(ctx, result)
}

func (d *delivery) tryFinish(ctx context.Context, result *kilnv1.Result) error {
	const rounds = 3
	for round := range rounds {
		start := time.Now()
		snapshots, err := d.job.Outputs.Snapshots(ctx, round > 0)
		for i := 0; i < len(snapshots) && err == nil; i++ {
			err = d.upload(ctx, snapshots[i])
		}
		if err != nil {
			return err
		}
		result.Overhead.Upload = durationpb.New(result.GetOverhead().GetUpload().AsDuration() + time.Since(start))
		reply, err := d.agent.coordinator.Finish(ctx, &kilnv1.FinishRequest{Attempt: d.ref, Result: result})
		if err == nil && reply.GetLogIncomplete() {
			err = d.report(ctx)
		}
		if err != nil || len(reply.GetMissing()) == 0 && !reply.GetLogIncomplete() {
			return err
		}
	}
	return errors.New("the coordinator keeps missing some of them")
}

func (d *delivery) upload(ctx context.Context, snapshot *tree.Snapshot) error {
	missing, err := transport.FindMissing(ctx, d.agent.uploads, snapshot.Blobs())
	if err != nil {
		return err
	}
	return transport.UploadQuickly(ctx, d.agent.uploads, snapshot, missing)
}

// giveUp reports an attempt that could not start.
func (d *delivery) giveUp(ctx context.Context, cause error) (*kilnv1.Result, error) {
	result := &kilnv1.Result{State: kilnv1.State_STATE_ERRORED, Reason: strings.ToValidUTF8("the job cannot start: "+cause.Error(), "?"),
		Blameless: d.agent.janitor.isFull() || errors.Is(cause, errShutdown) || errors.Is(cause, multinode.ErrAddresses)}
	return result, d.sendResult(ctx, result)
}

func (d *delivery) sendResult(ctx context.Context, result *kilnv1.Result) error {
	return d.agent.retry(ctx, "finish", func() error {
		_, err := d.agent.coordinator.Finish(ctx, &kilnv1.FinishRequest{Attempt: d.ref, Result: result})
		return err
	})
}
