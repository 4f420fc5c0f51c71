package imagefile

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/zstd"
	"github.com/sylabs/squashfs"
	squashfslow "github.com/sylabs/squashfs/low"
)

// writeLayer writes a squashfs as a layer. The same squashfs always gives the same bytes.
func writeLayer(ctx context.Context, w io.Writer, squashed io.ReaderAt) (err error) {
	defer func() { // The library does not check what it reads.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("it is damaged: %v", fault)
		}
	}()
	from, err := squashfs.NewReader(squashed)
	if err != nil {
		return err
	}
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	layer := layerWriter{tar.NewWriter(compressed), from, map[uint32]string{}}
	return cmp.Or(layer.addEntries(ctx, "", from.Low.Root.FileBase), layer.Close(), compressed.Close())
}

type layerWriter struct {
	*tar.Writer
	from *squashfs.Reader
	// written has the name of each file so far by its inode, to keep hard links.
	written map[uint32]string
}

func (w layerWriter) addEntries(ctx context.Context, name string, base squashfslow.FileBase) error {
	dir, err := base.ToDir(&w.from.Low)
	for i := 0; i < len(dir.Entries) && err == nil; i++ {
		if base, err = w.from.Low.BaseFromEntry(dir.Entries[i]); err == nil {
			err = cmp.Or(context.Cause(ctx), w.add(ctx, path.Join(name, base.Name), base))
		}
	}
	return err
}

// add leaves out devices, pipes and sockets.
func (w layerWriter) add(ctx context.Context, name string, base squashfslow.FileBase) error {
	file := w.from.FileFromBase(base, nil)
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatGNU}
	first, isWritten := w.written[base.Inode.Num]
	w.written[base.Inode.Num] = cmp.Or(first, name)
	switch {
	case file.IsDir() && isWritten:
		return errors.New("its directories form a loop")
	case file.IsDir():
		header.Typeflag = tar.TypeDir
		return cmp.Or(w.WriteHeader(header), w.addEntries(ctx, name, base))
	case file.IsSymlink():
		header.Typeflag, header.Linkname = tar.TypeSymlink, file.SymlinkPath()
	case !file.IsRegular():
		return nil
	case isWritten:
		header.Typeflag, header.Linkname = tar.TypeLink, first
	default:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	}
	if err := w.WriteHeader(header); err != nil || header.Size == 0 {
		return err
	}
	_, err = io.CopyN(w, file, header.Size)
	return err
}
