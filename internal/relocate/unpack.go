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

// usesDir is the directory of an unpacked tree that holds the other builds' trees that the job used.
const usesDir = "uses"

// Unpack writes a job's installed tree to dir, together with the trees that it used, and corrects their paths for destination.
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
	for _, use := range job.GetUses() { // The trees may refer to each other, so this waits until all are written.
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

// MakeRoom frees a path that kiln needs. If the project installed something there, it is renamed to PATH.installed.
func MakeRoom(path string) error {
	if _, err := disk.Lstat(path); err != nil {
		return nil //nolint:nilerr // Nothing is there.
	}
	return errors.Join(MakeRoom(path+".installed"), os.Rename(path, path+".installed"))
}
