package releases

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
)

const tarballExtension = ".tar.gz"

// sourceTarball is a release's source tarball, and the tree that it unpacks to.
type sourceTarball struct {
	name string
	// made is what the dist step made. It is zero if the tree is yet to be packed.
	made, tree blob.Digest
}

func (d *driver) findTarball(o *outcome) (sourceTarball, error) {
	if o.dist == nil {
		return sourceTarball{name: d.release.GetName() + tarballExtension, tree: blob.Digest(o.source.GetTree())}, nil
	}
	artifacts, _ := blob.Parse(o.dist.GetJobs()[0].LastAttempt().GetResult().GetArtifactTree()) // None is an empty tree.
	_, made, err := d.dirAt(artifacts, distTarballDir)
	root, top, treeErr := d.dirAt(artifacts, distTreeDir)
	if err = cmp.Or(err, treeErr); err != nil {
		return sourceTarball{}, err
	} else if len(made) != 1 || !made[0].Kind.IsFile() {
		return sourceTarball{}, failed("dist left no tarball; see 'kiln logs %d'", o.dist.GetId())
	} else if err := recipe.CheckName(made[0].Name); err != nil {
		return sourceTarball{}, failed("the source tarball: %v", err)
	}
	if len(top) == 1 && top[0].Kind == tree.Directory {
		root = top[0].Digest
	}
	return sourceTarball{made[0].Name, made[0].Digest, root}, nil
}

// dirAt returns the directory at a path. It treats anything else there as an empty directory.
func (d *driver) dirAt(root blob.Digest, path string) (blob.Digest, tree.Dir, error) {
	entry, err := d.trees.Lookup(root, path)
	if err != nil || entry.Kind != tree.Directory {
		return blob.Digest{}, nil, err
	}
	dir, err := d.trees.Dir(entry.Digest)
	return entry.Digest, dir, err
}

// writeTarball packs a tree under the directory top. Its bytes depend on nothing else: the entries are in the order
// of their names, belong to root and have one date, and gzip's header has no name and no time.
func writeTarball(ctx context.Context, w io.Writer, blobs blob.Source, root blob.Digest, top string, date time.Time) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	add := func(path string, e tree.Entry) error {
		header := &tar.Header{Name: top + "/" + path, Typeflag: tar.TypeReg, Size: e.Size, Mode: 0o755, ModTime: date, Format: tar.FormatGNU}
		switch e.Kind {
		case tree.Directory:
			header.Name, header.Typeflag, header.Size = header.Name+"/", tar.TypeDir, 0
		case tree.Symlink:
			header.Linkname, header.Typeflag, header.Size, header.Mode = e.Target, tar.TypeSymlink, 0, 0o777
		case tree.File:
			header.Mode = 0o644
		case tree.Executable:
		}
		if err := cmp.Or(context.Cause(ctx), archive.WriteHeader(header)); err != nil || !e.Kind.IsFile() {
			return err
		}
		return blob.Copy(archive, blobs, e.Digest)
	}
	err := archive.WriteHeader(&tar.Header{Name: top + "/", Typeflag: tar.TypeDir, Mode: 0o755, ModTime: date, Format: tar.FormatGNU})
	if err = cmp.Or(err, tree.NewReader(blobs).Walk(root, add)); err != nil {
		return err
	}
	return errors.Join(archive.Close(), compressed.Close())
}
