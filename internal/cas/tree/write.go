package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/kiln/kiln/internal/cas/blob"
)

// WriteAll writes a tree into the directory dir, which must hold none of its names.
func (r *Reader) WriteAll(dir string, root blob.Digest) error {
	return r.Walk(root, func(path string, e Entry) error { return r.writeOne(dir+"/"+path, e) })
}

// Write creates an entry at path, with all that is below it. Nothing may be at path yet:
// every name is created anew, so no symlink is ever written through.
func (r *Reader) Write(path string, e Entry) error {
	if err := r.writeOne(path, e); err != nil || e.Kind != Directory {
		return err
	}
	return r.WriteAll(path, e.Digest)
}

// Copy writes the content of a file to w.
func (r *Reader) Copy(w io.Writer, e Entry) error { return blob.Copy(w, r.blobs, e.Digest) }

func (r *Reader) writeOne(path string, e Entry) error {
	perm := fs.FileMode(0o666)
	switch e.Kind {
	case Directory:
		return os.Mkdir(path, 0o777)
	case Symlink:
		return os.Symlink(e.Target, path)
	case Executable:
		perm = 0o777
	case File:
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	return errors.Join(r.Copy(file, e), file.Close())
}
