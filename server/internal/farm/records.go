package farm

import (
	"io/fs"
	"maps"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// JobRecord returns what a job was to run, and the defines and warnings that came of it.
func (f *Farm) JobRecord(caller *kilnv1.Token, request *kilnv1.GetJobRecordRequest) (*kilnv1.GetJobRecordResponse, error) {
	build, err := f.Build(request.GetId())
	if err != nil {
		return nil, err
	}
	job, _, err := f.namedJob(build.GetId(), request.GetJob(), "jobs", func(*kilnv1.Removed) bool { return false })
	if err != nil {
		return nil, err
	}
	reply := &kilnv1.GetJobRecordResponse{}
	if reply.Spec, err = f.Store.Spec(build.GetId(), job.GetTarget()); err != nil {
		return nil, err
	}
	if checkOwner(caller, build, "read") != nil {
		reply.Withheld = withholdSecrets(reply.GetSpec())
	}
	reply.Record, err = f.readRecord(job.LastAttempt().GetResult().GetRecordTree())
	return reply, err
}

// withholdSecrets takes out of a spec what no log shows, and reports whether it had any.
// A digest in its place would let a short secret be guessed.
func withholdSecrets(spec *kilnv1.JobSpec) bool {
	hadAny := len(spec.GetEnv())+len(spec.GetSetup()) > 0
	spec.Setup = nil
	for _, variable := range spec.GetEnv() {
		variable.Value = ""
	}
	for _, step := range spec.GetSteps() {
		hadAny, step.Command = hadAny || step.GetCommand() != "", ""
	}
	return hadAny
}

// SendInstalled sends the blobs of some of a job's installed files, or else those of all its directories.
func (f *Farm) SendInstalled(request *kilnv1.DownloadInstalledRequest, send func([]byte) error) error {
	job, _, err := f.namedJob(request.GetId(), request.GetJob(), "outputs", (*kilnv1.Removed).GetOutputs)
	if err != nil {
		return err
	}
	root, err := blob.Parse(job.LastAttempt().GetResult().GetInstalledTree())
	if err != nil {
		return refusal.New(refusal.NotFound, "%s installed nothing", job.GetName())
	}
	wanted := map[blob.Digest]bool{}
	if len(request.GetPaths()) == 0 {
		err = f.addDirectories(wanted, root)
	} else {
		err = f.addFiles(wanted, root, request.GetPaths())
	}
	digests := slices.Collect(maps.Keys(wanted))
	if err == nil {
		err = transport.SendBlobs(send, f.Blobs, digests)
	}
	return f.explainDamage(err, digests)
}

func (f *Farm) addDirectories(wanted map[blob.Digest]bool, root blob.Digest) error {
	wanted[root] = true
	return f.trees.Walk(root, func(_ string, entry tree.Entry) error {
		if entry.Kind != tree.Directory {
			return nil
		} else if wanted[entry.Digest] {
			return fs.SkipDir
		}
		wanted[entry.Digest] = true
		return nil
	})
}

func (f *Farm) addFiles(wanted map[blob.Digest]bool, root blob.Digest, paths [][]byte) error {
	for _, path := range paths {
		entry, err := f.trees.Lookup(root, string(path))
		if err != nil {
			return err
		} else if !entry.Kind.IsFile() {
			return refusal.New(refusal.NotFound, "the job installed no file %.200q", path)
		}
		wanted[entry.Digest] = true
	}
	return nil
}
