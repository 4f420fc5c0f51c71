package imagefile

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/zstd"
	"github.com/sylabs/squashfs"
	squashfslow "github.com/sylabs/squashfs/low"
	"github.com/sylabs/squashfs/low/inode"
)

// writeLayer writes a squashfs as a layer. The same squashfs always gives the same bytes.
func writeLayer(ctx context.Context, w io.Writer, squashed io.ReaderAt) (err error) {
	defer func() { // The library does not check what it reads.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("it is damaged: %v", fault)
		} else if errors.Is(err, io.EOF) { // Whoever reads the layer would take it for the layer's end.
			err = io.ErrUnexpectedEOF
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
	_, err = io.CopyN(w, io.MultiReader(file, bytes.NewReader(w.lostHole(base.Inode))), header.Size)
	return err
}

// lostHole returns the zeros that the library leaves out: the last block of a file, if that is a whole block and a hole.
func (w layerWriter) lostHole(file inode.Inode) []byte {
	var storedSizes []uint32
	switch data := file.Data.(type) {
	case inode.File:
		storedSizes = data.BlockSizes
	case inode.EFile:
		storedSizes = data.BlockSizes
	}
	blockSize := uint64(w.from.Low.Superblock.BlockSize)
	if file.Size()%blockSize != 0 || storedSizes[len(storedSizes)-1] != 0 {
		return nil
	}
	return make([]byte, blockSize)
}
