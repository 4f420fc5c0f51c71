package submit

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/cli/internal/imagefile"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/errtype"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// sendImageFiles sends the images that a request's jobs name as files, and lists them in the request.
func (s *Submitter) sendImageFiles(ctx context.Context, request *kilnv1.SubmitBuildRequest, p Project, meter *follow.TransferMeter) error {
	request.ImageFiles = nil
	for _, name := range imagesOf(request, p.limits) {
		if name != recipe.NoImage && isTooOld(p.limits) {
			return errors.New("the coordinator is too old to run images; ask its admin to upgrade it")
		} else if !recipe.IsImageFile(name) {
			continue
		}
		ids, err := s.sendImageFile(ctx, resolveTree(p.dir, name), p.limits, meter)
		if meter.Clear(); err != nil {
			return err
		}
		request.ImageFiles = append(request.ImageFiles, &kilnv1.ImageFile{Path: name, Ids: ids})
	}
	return nil
}

// imagesOf returns the images of a request's jobs. It leaves an invalid recipe for the coordinator to report.
func imagesOf(request *kilnv1.SubmitBuildRequest, limits *kilnv1.Limits) (images []string) {
	if request.GetRecipeName() != "" { // Someone else's recipe does not get to choose which of the user's files are sent.
		return request.GetOverrides().GetImages()
	}
	file := request.GetRecipeFile()
	parsed, err := recipe.Parse(file.GetPath(), file.GetText(), limits.GetRecipeBytes())
	if err != nil {
		return nil
	}
	jobs, _ := parsed.Expand(request.GetProject(), request.GetOverrides(), int(limits.GetJobsPerBuild()))
	for _, job := range jobs {
		images = append(images, cmp.Or(job.Image.GetReference(), recipe.NoImage))
	}
	slices.Sort(images)
	return slices.Compact(images)
}

func (s *Submitter) sendImageFile(ctx context.Context, path string, limits *kilnv1.Limits, meter *follow.TransferMeter) (ids [][]byte, _ error) {
	dirs, err := home.Find()
	if err != nil {
		return nil, err
	}
	file, err := imagefile.Open(ctx, path, filepath.Join(dirs.Cache, "images"))
	if err != nil {
		return nil, exit.Usagef("the image %s %w", path, err)
	}
	defer file.Close()
	if limit := limits.GetImageBytes(); file.Bytes > limit {
		return nil, exit.Usagef("the image %s has %s, which is past the limit of %s; use a smaller one, or have the admin raise --max-image-size",
			path, humanize.IBytes(uint64(file.Bytes)), humanize.IBytes(uint64(limit)))
	}
	err = s.Farm.SendImage(ctx, file, meter.Update)
	if errtype.Is[*blob.MismatchError](err) {
		return nil, exit.Usagef("the image %s is damaged, or has changed while it was sent; copy it again", path)
	}
	return file.IDs, err
}
