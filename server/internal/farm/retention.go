package farm

import (
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/store"
)

// Pin protects a build from retention, or removes that protection.
func (f *Farm) Pin(caller *kilnv1.Token, request *kilnv1.PinBuildRequest) (*kilnv1.Build, error) {
	record, err := f.Build(request.GetId())
	if err != nil {
		return nil, err
	} else if err := auth.CheckOwner(caller, record, "pin or unpin"); err != nil {
		return nil, err
	}
	pin := store.Pin{Build: request.GetId()}
	if request.GetPinned() {
		pin.User = caller.GetUser()
	}
	if err := f.change(func(b *batch) error { b.pin(pin); return nil }); err != nil {
		return nil, err
	}
	return f.Build(request.GetId())
}

func (b *batch) pin(pin store.Pin) {
	b.changes.Pins = append(b.changes.Pins, pin)
	b.afterCommit(func() {
		if active := b.farm.builds[pin.Build]; active != nil {
			active.header = proto.CloneOf(active.header)
			active.header.PinnedBy = pin.User
		}
	})
}

// BeginSweep implements upkeep.Users. It returns the shared autogen results, which no stored record names.
func (f *Farm) BeginSweep() (inMemory []blob.Digest) {
	const leasesPerBlobLease = 10
	f.content.BeginSweep(leasesPerBlobLease * f.leases.length)
	f.locked(func() {
		for _, shared := range f.autogens.shared {
			inMemory = append(inMemory, blob.Digest(shared.GetCheckpoint().GetOutputs()))
		}
	})
	return inMemory
}
