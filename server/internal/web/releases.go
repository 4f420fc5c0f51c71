package web

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type releaseRow struct {
	*kilnv1.Release
	Status string
	Made   moment
	// Waits says why a release that is under way has no job running.
	Waits string
	// HasKey is false if the key that signed it has been replaced, and was not kept.
	HasKey bool
}

func newReleaseRow(v *visit, r *kilnv1.Release) releaseRow {
	row := releaseRow{Release: r, Status: describe.ReleaseState(r), Made: v.ago(r.GetCreatedAt())}
	if !r.GetState().Ended() {
		row.Waits = whyReleaseWaits(v, r)
	}
	if row.Waits != "" {
		row.Status = "waiting"
	}
	return row
}

func whyReleaseWaits(v *visit, r *kilnv1.Release) (reason string) {
	for _, id := range r.OwnBuilds() {
		reply, _ := v.api.GetBuild(v.ctx, &kilnv1.GetBuildRequest{Id: id}) // The page can do without.
		for _, job := range reply.GetBuild().GetJobs() {
			if job.GetState() == kilnv1.State_STATE_RUNNING {
				return ""
			} else if job.GetState() == kilnv1.State_STATE_QUEUED && reason == "" {
				reason = fmt.Sprintf("%s of build %d is queued: %s", job.GetName(), id, describe.Reason(job, v.now))
			}
		}
	}
	return reason
}

// keyOf returns the public key that verifies a release, in PEM. It returns "" if that is not known.
func keyOf(v *visit, r *kilnv1.Release) string {
	if r.GetPublicKey() != "" {
		return r.GetPublicKey()
	}
	current, _ := v.api.GetReleaseKey(v.ctx, &kilnv1.GetReleaseKeyRequest{}) // Then it does not parse.
	if key, err := attest.ParsePublicKey([]byte(current.GetPublicKey())); err == nil && key.Fingerprint() == r.GetKeyId() {
		return current.GetPublicKey()
	}
	return ""
}

func serveReleases(v *visit) error {
	listed, err := v.api.ListReleases(v.ctx, &kilnv1.ListReleasesRequest{})
	if err != nil {
		return err
	}
	return v.show(page{Template: "releases", Title: "Releases", Section: "/releases", Refresh: seldom, Body: rowsOf(v, listed.GetReleases(), newReleaseRow)})
}

func serveRelease(v *visit) error {
	reply, err := v.api.GetRelease(v.ctx, &kilnv1.GetReleaseRequest{Name: v.pathText("name")})
	if err != nil {
		return err
	}
	body := newReleaseRow(v, reply.GetRelease())
	body.HasKey = keyOf(v, reply.GetRelease()) != ""
	p := page{Template: "release", Title: reply.GetRelease().GetName(), Section: "/releases", Body: body}
	if !reply.GetRelease().GetState().Ended() {
		p.Refresh = often
	}
	return v.show(p)
}

func attachment(name string) http.Header {
	return http.Header{"Content-Type": {"application/octet-stream"},
		"Content-Disposition": {mime.FormatMediaType("attachment", map[string]string{"filename": name})}}
}

func serveReleaseFile(v *visit) error {
	stream, err := v.api.DownloadReleaseFile(v.ctx, &kilnv1.DownloadReleaseFileRequest{Name: v.pathText("name"), File: v.pathText("file")})
	if err != nil {
		return err
	}
	return v.download(attachment(v.pathText("file")), func() ([]byte, error) {
		piece, err := stream.Recv()
		return piece.GetData(), err
	})
}

// serveReleaseKey gives the key of the release that the query names, or else the key that signs new ones.
func serveReleaseKey(v *visit) error {
	var key string
	if name := v.text("release"); name != "" {
		reply, err := v.api.GetRelease(v.ctx, &kilnv1.GetReleaseRequest{Name: name})
		if key = keyOf(v, reply.GetRelease()); err != nil || key == "" {
			return cmp.Or(err, status.Errorf(codes.NotFound, "the coordinator does not have the key that signed %s", name))
		}
	} else {
		reply, err := v.api.GetReleaseKey(v.ctx, &kilnv1.GetReleaseKeyRequest{})
		if key = reply.GetPublicKey(); err != nil {
			return err
		}
	}
	maps.Copy(v.w.Header(), attachment("release-key.pem"))
	_, _ = io.WriteString(v.w, key) // Then the browser has gone.
	return nil
}
