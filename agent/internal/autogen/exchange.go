package autogen

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Farm is what an exchange needs of the coordinator.
type Farm interface {
	// ClaimAutogen waits while another job runs the same autogen. The caller must call ShareAutogen afterwards.
	ClaimAutogen(ctx context.Context, key blob.Digest) ([]*kilnv1.SharedAutogen, error)
	FetchAutogen(ctx context.Context, key, outputs blob.Digest) error
	// ShareAutogen returns at once. checkpoint may be nil.
	ShareAutogen(key blob.Digest, checkpoint *kilnv1.Checkpoint)
}

// Exchange lets several jobs share one run of autogen. If the coordinator is unreachable, the job runs autogen itself.
type Exchange struct {
	Setting
	Farm  Farm
	Blobs *blob.Store
	Trees *tree.Reader
	// Tree is the job's source tree, and Files are those of its workspace.
	Tree  blob.Digest
	Files workspace.Files
	Notef func(format string, args ...any)

	key blob.Digest
}

// offer holds the inputs of a shared result. The times in its record are relative to the delivery of the tree.
type offer struct {
	Arch   string
	Record *reuse.Record
}

// offerFormat is part of the key, so that only agents that write the same records exchange them.
const offerFormat = "trace 1"

// FetchResult returns another job's result if that job's autogen had the same inputs as this one would.
func (e *Exchange) FetchResult(ctx context.Context, world reuse.World) (record *reuse.Record, origin string) {
	e.key = blob.Sum(fmt.Append(nil, offerFormat, e.Key()))
	for _, shared := range e.claim(ctx) {
		checkpoint := shared.GetCheckpoint()
		var o offer
		if gob.NewDecoder(bytes.NewReader(checkpoint.GetInputs())).Decode(&o) != nil || !o.Record.IsWellFormed() || !e.fits(o, world) ||
			!bytes.Equal(checkpoint.GetSurroundings(), e.surroundings(o.Record)) ||
			e.Farm.FetchAutogen(ctx, e.key, blob.Digest(checkpoint.GetOutputs())) != nil {
			continue
		}
		e.Farm.ShareAutogen(e.key, nil)
		o.Record.Outputs = shifted(o.Record.Outputs, e.Files.DeliveredAt())
		return o.Record, fmt.Sprintf("build %d ran it on %s", shared.GetBuildId(), shared.GetNode())
	}
	return nil, ""
}

// claim waits only a limited time for another job's autogen, which may hang.
func (e *Exchange) claim(ctx context.Context) (offers []*kilnv1.SharedAutogen) {
	const longestWait = 15 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		offers, _ = e.Farm.ClaimAutogen(ctx, e.key) // Then this job runs autogen itself.
	}()
	select {
	case <-answered:
	case <-time.After(time.Second):
		e.Notef("autogen: waiting for another job, which runs the same")
		<-answered
	}
	return offers
}

// systemDirs hold programs and libraries that always differ between architectures.
// Across architectures, the key and the surroundings are compared instead: the autotools by content, and other tools by version.
var systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys"}

func (e *Exchange) fits(o offer, world reuse.World) bool {
	changes := reuse.Compare(o.Record, world)
	maps.DeleteFunc(changes, func(i int, _ reuse.Change) bool {
		isSystems := func(dir string) bool { return disk.Within(o.Record.Paths[i].Name, dir) }
		return o.Arch != e.Machine.GetArch() && slices.ContainsFunc(systemDirs, isSystems)
	})
	return reuse.WhyRun(o.Record, reuse.Changes{Paths: changes}) == ""
}

func shifted(outputs reuse.Outputs, by int64) reuse.Outputs {
	moved := reuse.Outputs{}
	for path, output := range outputs {
		if output.Kind.IsFile() {
			output.Mtime += by
		}
		if !strings.Contains(path+"/", "/autom4te.cache/") { // It is large, and only saves time.
			moved[path] = output
		}
	}
	return moved
}

// ShareResult releases the jobs that wait for this one, and offers them record if it is portable. The record's outputs must be on disk.
func (e *Exchange) ShareResult(ctx context.Context, record *reuse.Record) {
	var checkpoint *kilnv1.Checkpoint
	if record != nil {
		var err error
		if checkpoint, err = e.pack(ctx, *record); err != nil {
			e.Notef("what autogen made is not shared with other jobs: %v", err)
		}
	}
	e.Farm.ShareAutogen(e.key, checkpoint)
}

func (e *Exchange) pack(ctx context.Context, record reuse.Record) (*kilnv1.Checkpoint, error) {
	record.Outputs = shifted(record.Outputs, -e.Files.DeliveredAt())
	var members []tree.Member
	for _, path := range slices.Sorted(maps.Keys(record.Outputs)) {
		if output := record.Outputs[path]; output.Kind != 0 {
			if err := e.checkPortable(path, output); err != nil {
				return nil, fmt.Errorf("%q %w", reuse.Display(path), err)
			}
			members = append(members, tree.Member{Path: path, OnDisk: e.Files.Private(path)})
		}
	}
	outputs, err := tree.Scan(ctx, members, tree.Extent{Files: 100_000, Bytes: 1 << 30, Depth: tree.DefaultLimit.Depth}, nil)
	if err != nil {
		return nil, err
	}
	var inputs bytes.Buffer
	if err := errors.Join(e.Blobs.Put(outputs, outputs.Blobs()), gob.NewEncoder(&inputs).Encode(offer{e.Machine.GetArch(), &record})); err != nil {
		return nil, err
	}
	return &kilnv1.Checkpoint{Inputs: inputs.Bytes(), Surroundings: e.surroundings(&record), Outputs: outputs.Root[:]}, nil
}

// checkPortable refuses an output that is right only on this node, or only in this workspace.
func (e *Exchange) checkPortable(path string, output reuse.Output) error {
	switch {
	case output.Content == reuse.MachineCode, output.Kind == reuse.Special, strings.HasSuffix(path, "/config.status"):
		return errors.New("is for this machine")
	case bytes.Contains(e.Files.Text(output), []byte(e.Source)), strings.Contains(output.Link, e.Source):
		return errors.New("holds the workspace's path")
	}
	return nil
}

func (e *Exchange) surroundings(record *reuse.Record) []byte {
	digest := e.Surroundings(e.scripts(record), programsOf(record))
	return digest[:]
}

// programsOf returns the node's programs that autogen has run.
func programsOf(record *reuse.Record) (programs []string) {
	for _, p := range record.Paths {
		// libtoolize and automake copy scripts such as config.guess out of share/.
		if p.Was.Kind == tree.Executable && p.How&trace.Read != 0 && !trace.InWorkspace(p.Name) && !strings.Contains(p.Name, "/share/") {
			programs = append(programs, p.Name)
		}
	}
	return programs
}

// scripts yields the tree's files that autogen has read.
func (e *Exchange) scripts(record *reuse.Record) iter.Seq2[string, []byte] {
	const largest = 64 << 20
	return func(yield func(string, []byte) bool) {
		for _, p := range record.Paths {
			name, inTree := strings.CutPrefix(p.Name, trace.Source+"/")
			if !inTree || p.How&trace.Read == 0 {
				continue
			}
			var text bytes.Buffer
			entry, _ := e.Trees.Lookup(e.Tree, name) // The workspace has just read this tree.
			if entry.Kind.IsFile() && entry.Size <= largest && blob.Copy(&text, e.Blobs, entry.Digest) == nil && !yield(name, text.Bytes()) {
				return
			}
		}
	}
}
