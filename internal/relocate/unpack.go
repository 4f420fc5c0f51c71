package relocate

import (
	"errors"
	"os"
	"path"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// usesDir holds, in an unpacked tree, what the job used of other builds.
const usesDir = "uses"

// Unpack writes what a job has installed to dir, with what it used, corrected for destination.
func Unpack(trees *tree.Reader, job *kilnv1.Job, dir, destination string) error {
	result := job.LastAttempt().GetResult()
	if err := write(trees, result.GetInstalledTree(), result.GetPrefix(), dir, destination); err != nil || len(job.GetUses()) == 0 {
		return err
	}
	if err := errors.Join(MakeRoom(dir+"/"+usesDir), os.Mkdir(dir+"/"+usesDir, 0o777)); err != nil {
		return err
	}
	for _, use := range job.GetUses() {
		below := "/" + path.Join(usesDir, use.GetName())
		if err := recipe.CheckName(use.GetName()); err != nil {
			return err
		} else if err := write(trees, use.GetInstalledTree(), use.GetPrefix(), dir+below, destination+below); err != nil {
			return err
		}
	}
	for _, use := range job.GetUses() { // Now that all are there, for those that name each other.
		below := "/" + path.Join(usesDir, use.GetName())
		if err := redirect(dir, use.GetPrefix(), dir+below, destination+below); err != nil {
			return err
		}
	}
	return nil
}

func write(trees *tree.Reader, digest []byte, prefix, dir, destination string) error {
	root, _ := blob.Parse(digest) // None is the zero digest, an empty tree.
	if err := trees.Write(dir, tree.Entry{Kind: tree.Directory, Digest: root}); err != nil {
		return err
	}
	return Tree(dir, prefix, destination)
}

// MakeRoom renames what the project itself installed under one of kiln's names.
func MakeRoom(path string) error {
	if _, err := disk.Lstat(path); err != nil {
		return nil //nolint:nilerr // Nothing is there.
	}
	return errors.Join(MakeRoom(path+".installed"), os.Rename(path, path+".installed"))
}
