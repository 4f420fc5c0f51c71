package chaos

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// persist repeats a call for as long as the connection or a full disk is to blame. No fault may cause any other error.
func persist(ctx context.Context, call func() error) (err error) {
	err = context.Cause(ctx)
	await(ctx, func() bool {
		err = call()
		return status.Code(err) != codes.Unavailable && status.Code(err) != codes.ResourceExhausted
	})
	return err
}

func (u *user) submit() error {
	members, err := tree.List(u.dir)
	if err != nil {
		return err
	}
	snapshot, err := tree.Scan(u.ctx(), members, tree.DefaultLimit, nil)
	if err != nil {
		return err
	}
	request := &kilnv1.SubmitBuildRequest{IdempotencyKey: u.name, Source: &kilnv1.Source{Tree: snapshot.Root[:]}, Overrides: u.overrides(),
		Recipe: &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Text: u.recipe(u.lab.witness)}}}
	return persist(u.ctx(), func() error { return u.offer(request, snapshot) })
}

func (u *user) offer(request *kilnv1.SubmitBuildRequest, snapshot *tree.Snapshot) error {
	for {
		reply, err := u.builds.SubmitBuild(u.ctx(), request)
		if err != nil {
			return err
		} else if build := reply.GetBuild(); build != nil {
			u.wasGiven(build.GetId())
			u.sawIfEnded("SubmitBuild", build)
			return nil
		}
		if err := transport.Upload(u.ctx(), u.blobs, snapshot, snapshot.Blobs()); err != nil {
			return err
		}
	}
}

func (u *user) cancelIf(moment cancelling) {
	if u.cancel != moment {
		return
	}
	cancel := func() error {
		reply, err := u.builds.CancelBuild(u.ctx(), &kilnv1.CancelBuildRequest{Id: u.id})
		u.sawIfEnded("CancelBuild", reply.GetBuild())
		return err
	}
	u.cancelOnce.Do(func() { u.followers.Go(func() error { return persist(u.ctx(), cancel) }) })
}

// watch follows the build to its end, and has the log of each attempt followed.
func (u *user) watch() error {
	followed := map[string]int{}
	return persist(u.ctx(), func() error {
		stream, err := u.builds.WatchBuild(u.ctx(), &kilnv1.WatchBuildRequest{Id: u.id})
		for err == nil {
			var update *kilnv1.WatchBuildResponse
			update, err = stream.Recv()
			u.sawIfEnded("WatchBuild", update.GetBuild())
			for _, job := range update.GetBuild().GetJobs() {
				for ; followed[job.GetName()] < len(job.GetAttempts()); followed[job.GetName()]++ {
					attempt := job.GetAttempts()[followed[job.GetName()]]
					u.followers.Go(func() error { return u.follow(job.GetName(), attempt) })
				}
			}
		}
		return unlessEOF(err)
	})
}

func (u *user) follow(job string, attempt *kilnv1.Attempt) error {
	request := &kilnv1.ReadLogRequest{Id: u.id, Job: job, Attempt: attempt.GetNumber(), Follow: true}
	data, err := readLog(u.ctx(), u.builds, request, func() {
		u.sawOutput(attempt.GetNode())
		u.cancelIf(amidOutput)
	})
	u.received(logCopy{observer: "ReadLog", job: job, attempt: attempt.GetNumber(), data: data})
	return err
}

// readLog goes on from where it was after a lost connection. It calls more for each chunk.
func readLog(ctx context.Context, builds kilnv1.BuildServiceClient, request *kilnv1.ReadLogRequest, more func()) (data []byte, err error) {
	err = persist(ctx, func() error {
		request.Offset = int64(len(data))
		stream, err := builds.ReadLog(ctx, request)
		for err == nil {
			var chunk *kilnv1.ReadLogResponse
			if chunk, err = stream.Recv(); err == nil {
				data = append(data, chunk.GetData()...)
				more()
			}
		}
		return unlessEOF(err)
	})
	return data, err
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
