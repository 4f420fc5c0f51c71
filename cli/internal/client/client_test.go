package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/relocate"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
}

func isOccupied(err error) bool {
	var occupied *OccupiedError
	return errors.As(err, &occupied)
}

func TestADownloadReplacesOnlyAnUnchangedDownload(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(checkReplaceable(t.Context(), dir), checkReplaceable(t.Context(), dir+"/absent")); err != nil {
		t.Errorf("an empty or absent directory: %v", err)
	}
	write(t, dir+"/lib.so", "built")
	if err := checkReplaceable(t.Context(), dir); !isOccupied(err) {
		t.Errorf("the user's own directory: %v", err)
	}
	script, err := seal(t.Context(), dir, []byte("export A=1\n"))
	if err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, relocate.EnvFile), string(script))
	if err := checkReplaceable(t.Context(), dir); err != nil {
		t.Errorf("an unchanged download: %v", err)
	}
	write(t, dir+"/lib.so", "patched")
	if err := checkReplaceable(t.Context(), dir); !isOccupied(err) {
		t.Errorf("a changed download: %v", err)
	}
}

// fakeBuilds is a coordinator that has at most one build.
type fakeBuilds struct {
	kilnv1.BuildServiceClient
	build     *kilnv1.Build
	cancelled int
}

func (f *fakeBuilds) GetBuild(context.Context, *kilnv1.GetBuildRequest, ...grpc.CallOption) (*kilnv1.GetBuildResponse, error) {
	if f.build == nil {
		return nil, status.Error(codes.NotFound, "no such build")
	}
	return &kilnv1.GetBuildResponse{Build: f.build}, nil
}

func (f *fakeBuilds) CancelBuild(context.Context, *kilnv1.CancelBuildRequest, ...grpc.CallOption) (*kilnv1.CancelBuildResponse, error) {
	f.cancelled++
	return &kilnv1.CancelBuildResponse{}, nil
}

func TestCancelSparesAnotherBuildWithTheSameID(t *testing.T) {
	farm := &fakeBuilds{build: &kilnv1.Build{Id: 7, CreatedAt: timestamppb.New(time.Unix(100, 0))}}
	c := &Client{BuildServiceClient: farm, seen: seenBuilds{createdAt: map[uint64]time.Time{}}}
	if err := c.Cancel(t.Context(), 7); err != nil {
		t.Fatal(err)
	}
	for _, farm.build = range []*kilnv1.Build{nil, {Id: 7, CreatedAt: timestamppb.New(time.Unix(200, 0))}} {
		if lost, ok := errors.AsType[*LostError](c.Cancel(t.Context(), 7)); !ok || lost.ID != 7 {
			t.Errorf("with %v: got %v", farm.build, lost)
		}
	}
	if farm.cancelled != 1 {
		t.Errorf("cancelled %d builds", farm.cancelled)
	}
}

func TestACoordinatorThatNeverAnsweredIsNotWaitedFor(t *testing.T) {
	tries := 0
	err := new(Client).withReconnect(t.Context(), func() error {
		tries++
		return status.Error(codes.Unavailable, "connection refused")
	})
	if tries != 1 || status.Code(err) != codes.Unavailable {
		t.Errorf("got %v after %d tries", err, tries)
	}
}

func TestDownloadReleaseOverwritesNothing(t *testing.T) {
	dir, sum := t.TempDir(), sha256.Sum256([]byte("released"))
	download := func(name string) error {
		return new(Client).DownloadRelease(t.Context(), "v1", []*kilnv1.ReleaseFile{{Name: name, Sha256: sum[:]}}, dir)
	}
	write(t, dir+"/same", "released")
	write(t, dir+"/other", "the user's")
	if err := download("same"); err != nil {
		t.Errorf("a file that is already there: %v", err)
	}
	if err := download("other"); !isOccupied(err) {
		t.Errorf("a different file: %v", err)
	}
	for _, name := range []string{"../up", "sub/file", ""} {
		if download(name) == nil {
			t.Errorf("accepted the name %q", name)
		}
	}
}

func TestUnreachableLeavesOutTheWordingOfGRPC(t *testing.T) {
	c := &Client{Address: "farm:7070"}
	got := c.Unreachable(`connection error: desc = "transport: Error while dialing: dial tcp 127.0.0.1:7070: connect: connection refused"`)
	if !strings.HasPrefix(got, "cannot reach the coordinator at farm:7070: connection refused; check that it runs") {
		t.Errorf("got %q", got)
	}
}
