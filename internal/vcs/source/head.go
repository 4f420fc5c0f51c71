package source

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/vcs/gitindex"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// head is the state of one repository of the tree.
type head struct {
	repository *kilnv1.Repository
	// modified are the tracked files that differ from HEAD, by their paths in the tree.
	modified []string
	// staged has the index's entries where it differs from HEAD, by their paths in the repository. A removed file has none.
	staged map[string][]gitindex.Entry
}

// describeHead collects what an agent needs to answer git queries about the checkout in dir, which lies at path in the tree.
func describeHead(ctx context.Context, dir, path string) (head, error) {
	status, err := ask(ctx, dir, "status", "-z", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=no")
	if err != nil {
		return head{}, err
	}
	h := parseStatus(string(status), path, PathInRepository(dir))
	repository := h.repository
	if repository.GetCommit() == "" {
		return h, nil
	}
	object := inBackground(func() ([]byte, error) {
		return ask(ctx, dir, "--no-replace-objects", "cat-file", "commit", repository.GetCommit())
	})
	tagsErr := addTags(ctx, dir, repository)
	repository.CommitObject, err = object()
	return h, cmp.Or(err, tagsErr)
}

// addTags adds what `git describe` finds, with and without --tags; and for a
// tag like "nightly" also the nearest version, which scripts ask for with --match.
func addTags(ctx context.Context, dir string, repository *kilnv1.Repository) error {
	for _, match := range [][]string{nil, {"--match=v[0-9]*", "--match=[0-9]*"}} {
		args := slices.Concat(match, []string{repository.GetCommit()})
		nearest, abbrev, err := describe(ctx, dir, append(args, "--tags")...)
		repository.Abbrev = cmp.Or(repository.GetAbbrev(), abbrev)
		if err != nil || nearest == nil {
			return err
		}
		annotated, _, err := describe(ctx, dir, args...)
		if annotated != nil {
			annotated.Annotated = true
		}
		for _, tag := range []*kilnv1.GitTag{annotated, nearest} {
			if tag != nil && !slices.ContainsFunc(repository.GetTags(), func(t *kilnv1.GitTag) bool { return bytes.Equal(t.GetName(), tag.GetName()) }) {
				repository.Tags = append(repository.Tags, tag)
			}
		}
		if err != nil || versionTag.Match(nearest.GetName()) && (annotated == nil || versionTag.Match(annotated.GetName())) {
			return err
		}
	}
	return nil
}

var versionTag = regexp.MustCompile(`^v?\d`)

var longDescription = regexp.MustCompile(`^(.+)-(\d+)-g([0-9a-f]+)$`)

// describe returns the tag that `git describe` finds, if any, and the length of its abbreviated hash.
func describe(ctx context.Context, dir string, args ...string) (*kilnv1.GitTag, int32, error) {
	out, err := ask(ctx, dir, append([]string{"describe", "--long", "--always"}, args...)...)
	description := strings.TrimSpace(string(out))
	match := longDescription.FindStringSubmatch(description)
	if match == nil {
		return nil, int32(len(description)), err
	}
	distance, err := strconv.ParseInt(match[2], 10, 32)
	return &kilnv1.GitTag{Name: []byte(match[1]), Distance: int32(distance)}, int32(len(match[3])), err
}
