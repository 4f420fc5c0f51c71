package farm

import (
	"fmt"
	"io"
	"syscall"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// This file is the farm's part in keeping the disk from filling up.

// Pin keeps a build from retention, or hands it back.
func (f *Farm) Pin(caller *kilnv1.Token, request *kilnv1.PinBuildRequest) (*kilnv1.Build, error) {
	record, err := f.Build(request.GetId())
	if err == nil {
		err = checkOwner(caller, record, "pin or unpin")
	}
	var user string
	if request.GetPinned() {
		user = caller.GetUser()
	}
	if err == nil {
		err = f.Store.Pin(request.GetId(), user)
	}
	if err != nil {
		return nil, err
	}
	f.turn <- struct{}{} // A commit that is under way would put the old header back.
	f.locked(func() {
		if b := f.builds[request.GetId()]; b != nil {
			b.header = proto.CloneOf(b.header)
			b.header.PinnedBy = user
		}
	})
	<-f.turn
	return f.Build(request.GetId())
}

// BeginSweep implements upkeep.Users. It waits for the calls that have verified a tree, and have yet to
// store its name. Later ones must ask the blob store anew, which leases what they ask for.
func (f *Farm) BeginSweep() (inMemory []blob.Digest) {
	const leasesPerBlobLease = 10
	f.naming.Lock()
	defer f.naming.Unlock()
	f.verifier.Forget()
	f.Blobs.EndLeases(leasesPerBlobLease * f.Lease)
	f.locked(func() {
		for _, shared := range f.autogens.shared {
			inMemory = append(inMemory, blob.Digest(shared.GetCheckpoint().GetOutputs()))
		}
	})
	return inMemory
}

// CheckRoom refuses logs, blobs and builds below the floor. That leaves room for the records of what is under way, and for pruning.
func (f *Farm) CheckRoom() error {
	if free := disk.Free(f.Store.Path()); f.MinFree > 0 && int64(free) < f.MinFree {
		return fmt.Errorf("%s is free, and --min-free is %s: %w", humanize.IBytes(free), humanize.IBytes(uint64(f.MinFree)), syscall.ENOSPC)
	}
	return nil
}

// whileThereIsRoom ends an upload that reaches the floor.
type whileThereIsRoom struct {
	io.Reader
	farm *Farm
}

func (r whileThereIsRoom) Read(p []byte) (int, error) {
	if err := r.farm.CheckRoom(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
