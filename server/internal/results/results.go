// Package results reads what jobs have left: their logs, installed files, artifacts and records. It changes nothing.
package results

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/content"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// Builds is what a Reader needs of the farm.
type Builds interface {
	Build(id uint64) (*kilnv1.Build, error)
	AttemptLog(node string, ref *kilnv1.AttemptRef) *store.Log
	TestsSoFar(build uint64, job int) []*kilnv1.TestResult
}

// Reader is safe for concurrent use.
type Reader struct {
	Builds  Builds
	Store   *store.Store
	Content *content.Store
}

// FindJob returns a build's job and its index.
func FindJob(build *kilnv1.Build, name string) (*kilnv1.Job, int, error) {
	index := slices.IndexFunc(build.GetJobs(), func(j *kilnv1.Job) bool { return j.GetName() == name })
	if index < 0 {
		return nil, 0, refusal.New(refusal.NotFound, "build %d has no job %q; 'kiln show %[1]d' lists them", build.GetId(), name)
	}
	return build.GetJobs()[index], index, nil
}

// JobWithOutputs returns a job, unless retention has removed its build's outputs.
func (r *Reader) JobWithOutputs(id uint64, name string) (*kilnv1.Job, error) {
	build, err := r.Builds.Build(id)
	if err != nil {
		return nil, err
	} else if build.GetRemoved().GetOutputs() {
		return nil, noLongerKept("outputs", id)
	}
	job, _, err := FindJob(build, name)
	return job, err
}

func noLongerKept(parts string, id uint64) error {
	return refusal.New(refusal.NotFound, "the %s of build %d are no longer kept; 'kiln retry' may make them anew, and 'kiln pin' keeps a build", parts, id)
}

// ReadLog sends an attempt's log from an offset.
func (r *Reader) ReadLog(ctx context.Context, request *kilnv1.ReadLogRequest, send func(offset int64, data []byte) error) error {
	build, err := r.Builds.Build(request.GetId())
	if err != nil {
		return err
	} else if build.GetRemoved().GetLogs() {
		return noLongerKept("logs", build.GetId())
	}
	record, index, err := FindJob(build, request.GetJob())
	if err != nil {
		return err
	}
	number := request.GetAttempt()
	if number < 1 || int(number) > len(record.GetAttempts()) {
		return refusal.New(refusal.NotFound, "%s has no attempt %d; it has had %d", record.GetName(), number, len(record.GetAttempts()))
	}
	ref := &kilnv1.AttemptRef{BuildId: request.GetId(), Job: uint32(index), Attempt: number}
	log := r.Builds.AttemptLog(record.GetAttempts()[number-1].GetNode(), ref)
	end := cmp.Or(request.GetEnd(), math.MaxInt64)
	err = log.Read(ctx, max(0, request.GetOffset()), request.GetFollow(), transport.ChunkSize, func(offset int64, data []byte) error {
		if offset >= end {
			return io.EOF
		}
		return send(offset, data[:min(int64(len(data)), end-offset)])
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// SendRecord sends the blobs of a job's record tree. Its compile commands and headers are as private as the source.
func (r *Reader) SendRecord(caller *kilnv1.Token, request *kilnv1.DownloadRecordRequest, send func([]byte) error) error {
	build, err := r.Builds.Build(request.GetId())
	if err != nil {
		return err
	} else if err := auth.CheckOwner(caller, build, "get the compile commands of"); err != nil {
		return err
	}
	job, _, err := FindJob(build, request.GetJob())
	if err != nil {
		return err
	}
	roots, _ := content.ParseRoots(job.LastAttempt().GetResult().GetRecordTree()) // It has been accepted before.
	return r.Content.SendTrees(roots, nil, send)
}

// SendOutputs sends the blobs of a job's installed tree, of its artifacts and of what it uses.
func (r *Reader) SendOutputs(id uint64, job string, send func([]byte) error) error {
	record, err := r.JobWithOutputs(id, job)
	if err != nil {
		return err
	}
	result := record.LastAttempt().GetResult()
	fields := [][]byte{result.GetInstalledTree(), result.GetArtifactTree()}
	for _, use := range record.GetUses() {
		fields = append(fields, use.GetInstalledTree())
	}
	roots, err := content.ParseRoots(fields...)
	if err != nil {
		return err
	}
	return r.Content.SendTrees(roots, nil, send)
}

// SendInstalled sends the blobs of some of a job's installed files. With no paths, it sends those of all its directories.
func (r *Reader) SendInstalled(request *kilnv1.DownloadInstalledRequest, send func([]byte) error) error {
	job, err := r.JobWithOutputs(request.GetId(), request.GetJob())
	if err != nil {
		return err
	}
	root, err := blob.Parse(job.LastAttempt().GetResult().GetInstalledTree())
	if err != nil {
		return refusal.New(refusal.NotFound, "%s installed nothing", job.GetName())
	}
	return r.Content.SendFiles(root, request.GetPaths(), send)
}

// JobRecord returns what a job was to run, and the defines and warnings that came of it.
func (r *Reader) JobRecord(caller *kilnv1.Token, request *kilnv1.GetJobRecordRequest) (*kilnv1.GetJobRecordResponse, error) {
	build, err := r.Builds.Build(request.GetId())
	if err != nil {
		return nil, err
	}
	job, _, err := FindJob(build, request.GetJob())
	if err != nil {
		return nil, err
	}
	reply := &kilnv1.GetJobRecordResponse{}
	if reply.Spec, err = r.Store.Spec(build.GetId(), job.GetTarget()); err != nil {
		return nil, err
	}
	if auth.CheckOwner(caller, build, "read") != nil {
		reply.Withheld = withholdSecrets(reply.GetSpec())
	}
	reply.Record, err = r.Content.ReadRecord(job.LastAttempt().GetResult().GetRecordTree())
	return reply, err
}

// withholdSecrets takes out of a spec what no log shows, and reports whether it had any.
// A digest in its place would let a short secret be guessed.
func withholdSecrets(spec *kilnv1.JobSpec) bool {
	hadAny := len(spec.GetEnv())+len(spec.GetSetup())+len(spec.GetProvision())+len(spec.GetTests().GetEnv()) > 0
	spec.Setup, spec.Provision = nil, nil
	for _, variable := range slices.Concat(spec.GetEnv(), spec.GetTests().GetEnv()) {
		variable.Value = ""
	}
	for _, step := range spec.GetSteps() {
		hadAny, step.Command = hadAny || step.GetCommand() != "", ""
	}
	hadAny, spec.Run = hadAny || spec.GetRun() != nil, nil
	return hadAny
}
