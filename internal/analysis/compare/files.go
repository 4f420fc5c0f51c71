package compare

import (
	"bytes"
	"fmt"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// files are the entries of an installed tree that the other tree does not share, by path.
type files map[string]tree.Entry

func (p *Pair) compareInstalled(a, b Side, blobs *blob.Store) error {
	// Equal digests prove equal files, even if the trees have been pruned since.
	if root := a.result().GetInstalledTree(); len(root) > 0 && bytes.Equal(root, b.result().GetInstalledTree()) {
		p.ABI = Kept
		return nil
	}
	if p.addGapIfAny("files", a, b, whyNoInstall(a), whyNoInstall(b)) {
		p.ABI = Unknown
		return nil
	}
	before, after, err := differingFiles(a, b, blobs)
	if err != nil {
		return err
	}
	p.Files = fileChanges(before, after)
	return p.compareLibraries(a, b, before, after, blobs)
}

func whyNoInstall(s Side) string {
	if len(s.result().GetInstalledTree()) == 0 {
		return "installed nothing"
	}
	return reasonIf(s.Build.GetRemoved().GetOutputs(), "has outputs that are no longer kept")
}

func differingFiles(a, b Side, blobs *blob.Store) (before, after files, err error) {
	var roots [2]blob.Digest
	for i, side := range []Side{a, b} {
		if roots[i], err = blob.Parse(side.result().GetInstalledTree()); err != nil {
			return nil, nil, err
		}
		if err := side.Fetch(nil); err != nil {
			return nil, nil, err
		}
	}
	trees := tree.NewReader(blobs)
	found, err := trees.Diff(roots[0], roots[1])
	before, after = files{}, files{}
	for i := 0; i < len(found) && err == nil; i++ {
		if err = before.add(trees, found[i].Path, found[i].Old); err == nil {
			err = after.add(trees, found[i].Path, found[i].New)
		}
	}
	return before, after, err
}

// add records an entry. For a directory that is not empty, it records the content instead.
func (f files) add(trees *tree.Reader, path string, entry tree.Entry) (err error) {
	var dir tree.Dir
	if entry.Kind == tree.Directory {
		dir, err = trees.Dir(entry.Digest)
	}
	if entry.Kind != 0 && len(dir) == 0 {
		f[path] = entry
	}
	for i := 0; i < len(dir) && err == nil; i++ {
		err = f.add(trees, tree.Join(path, dir[i].Name), dir[i])
	}
	return err
}

func fileChanges(before, after files) []Change { return changes(before.described(), after.described()) }

func (f files) described() values {
	described := values{}
	for path, entry := range f {
		switch entry.Kind {
		case tree.Symlink:
			described[path] = "link to " + entry.Target
		case tree.Directory:
			described[path] = "empty directory"
		case tree.File:
			described[path] = fmt.Sprintf("%d bytes, %.12s", entry.Size, entry.Digest)
		case tree.Executable:
			described[path] = fmt.Sprintf("%d bytes, %.12s, executable", entry.Size, entry.Digest)
		}
	}
	return described
}
