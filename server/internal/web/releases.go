package web

import (
	"io"
	"maps"
	"mime"
	"net/http"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type releaseRow struct {
	*kilnv1.Release
	Status string
	Made   moment
}

func newReleaseRow(v *visit, r *kilnv1.Release) releaseRow {
	return releaseRow{r, describe.ReleaseState(r), v.ago(r.GetCreatedAt())}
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
	p := page{Template: "release", Title: reply.GetRelease().GetName(), Section: "/releases", Body: newReleaseRow(v, reply.GetRelease())}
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

func serveReleaseKey(v *visit) error {
	reply, err := v.api.GetReleaseKey(v.ctx, &kilnv1.GetReleaseKeyRequest{})
	if err != nil {
		return err
	}
	maps.Copy(v.w.Header(), attachment("release-key.pem"))
	_, _ = io.WriteString(v.w, reply.GetPublicKey()) // Then the browser has gone.
	return nil
}
