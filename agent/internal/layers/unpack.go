// Package layers turns an image's layers into a directory, and the changes to such a directory into a layer.
// It needs no root: every file belongs to the agent's user, and devices are left out.
package layers

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/disk"
)

// In a layer, these names remove what lower layers have: one file, or all of a directory's content.
const whiteoutPrefix, opaqueWhiteout = ".wh.", ".wh..wh..opq"

// InvalidError says that a layer cannot be unpacked on any node.
type InvalidError struct{ Cause error }

func (e *InvalidError) Error() string { return e.Cause.Error() }

func invalidf(format string, args ...any) error { return &InvalidError{fmt.Errorf(format, args...)} }

// Size is how much has been unpacked, or may be.
type Size struct{ Files, Bytes int64 }

// Unpacker applies layers to a directory, the lowest first. Nothing else may change the directory meanwhile.
type Unpacker struct {
	Root  string
	Limit Size
	// CheckRoom is called before each file is written, and can end the unpacking.
	CheckRoom func(bytes int64) error
	Unpacked  Size

	// dirs has the real path of each directory that has been looked up, by its name in the image.
	dirs map[string]string
	// own has the real paths that the current layer has written, which its whiteouts leave alone.
	own    map[string]bool
	buffer []byte
}

// Apply unpacks one layer. If reading the layer fails, it returns that error, and not an *InvalidError.
func (u *Unpacker) Apply(layer io.Reader) error {
	source := &errorKeeper{Reader: layer}
	err := u.apply(source)
	return cmp.Or(source.err, err)
}

// errorKeeper tells a failure of the source from a fault in its data.
type errorKeeper struct {
	io.Reader
	err error
}

func (k *errorKeeper) Read(p []byte) (int, error) {
	n, err := k.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		k.err = err
	}
	return n, err
}

func (u *Unpacker) apply(layer io.Reader) error {
	u.dirs, u.own, u.buffer = map[string]string{}, map[string]bool{}, make([]byte, 256<<10)
	plain, stop := decompressAhead(layer)
	defer stop()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return invalidf("it is not a whole tar archive: %w", err)
		} else if err := u.add(header, archive); err != nil {
			return classify(header.Name, err)
		}
	}
}

// decompressAhead decompresses in a goroutine of its own, so that another core writes the files meanwhile.
func decompressAhead(layer io.Reader) (plain io.Reader, stop func()) {
	const readAhead = 1 << 20
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(decompress(w, bufio.NewReaderSize(layer, readAhead), readAhead))
	}()
	return bufio.NewReaderSize(r, readAhead), func() {
		_ = r.Close()
		<-done
	}
}

// decompress goes by the layer's first bytes, because the media types in real images are often wrong.
func decompress(w io.Writer, layer *bufio.Reader, chunkSize int) error {
	const largestWindow = 128 << 20
	var plain io.Reader = layer
	switch start, _ := layer.Peek(4); {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		decoder, err := gzip.NewReader(layer)
		if err != nil {
			return err
		}
		plain = decoder
	case bytes.Equal(start, []byte("\x28\xb5\x2f\xfd")):
		decoder, err := zstd.NewReader(layer, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(largestWindow))
		if err != nil {
			return err
		}
		defer decoder.Close()
		plain = decoder
	}
	chunks := bufio.NewWriterSize(w, chunkSize)
	_, err := io.Copy(struct{ io.Writer }{chunks}, plain)
	return cmp.Or(chunks.Flush(), err)
}

// classify tells the errors that a layer has caused from those of the node.
func classify(name string, err error) error {
	errno, isSystems := errors.AsType[syscall.Errno](err)
	switch errno {
	case unix.ENOTDIR, unix.ENOENT, unix.ELOOP, unix.ENAMETOOLONG, unix.EINVAL, unix.EPERM, unix.EEXIST:
	default:
		if isSystems {
			return err
		}
	}
	if isSystems { // The rest of such an error is a path of the node.
		err = errno
	}
	return invalidf("%.200q: %w", name, err)
}

func (u *Unpacker) add(header *tar.Header, content io.Reader) error {
	name := path.Clean("/" + header.Name) // No ".." is left in it.
	if name == "/" || header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	base := path.Base(name)
	if hidden, isWhiteout := strings.CutPrefix(base, whiteoutPrefix); isWhiteout && base != opaqueWhiteout {
		return u.whiteOut(path.Dir(name), hidden)
	}
	dir, err := u.dirOf(name)
	if err != nil {
		return err
	} else if base == opaqueWhiteout {
		return u.removeLower(dir, true)
	} else if err := u.count(header.Size); err != nil {
		return err
	}
	for own := dir + "/" + base; len(own) > len(u.Root) && !u.own[own]; own = path.Dir(own) {
		u.own[own] = true
	}
	return u.create(dir+"/"+base, header, content)
}

// count adds one file to what has been unpacked. The tar reader lets an entry with no content state any size, even one below zero.
func (u *Unpacker) count(bytes int64) error {
	u.Unpacked = Size{u.Unpacked.Files + 1, u.Unpacked.Bytes + min(max(bytes, 0), u.Limit.Bytes+1)}
	if u.Unpacked.Files > u.Limit.Files || u.Unpacked.Bytes > u.Limit.Bytes {
		return fmt.Errorf("the image is past the limit of %d files or %d GiB when it is unpacked", u.Limit.Files, u.Limit.Bytes>>30)
	}
	return nil
}

// dirOf returns the real directory for a name, and creates it if it must. A symlink on the way is followed as the image would see it.
func (u *Unpacker) dirOf(name string) (string, error) {
	parent := path.Dir(name)
	if dir, known := u.dirs[parent]; known {
		return dir, nil
	}
	dir, err := securejoin.SecureJoin(u.Root, parent)
	if err == nil {
		err = u.makeDirs(dir)
	}
	if err == nil {
		u.dirs[parent] = dir
	}
	return dir, err
}

// makeDirs is like os.MkdirAll for a real path, but counts the directories that it creates.
func (u *Unpacker) makeDirs(dir string) error {
	for missing := dir; len(missing) > len(u.Root) && !disk.Exists(missing); missing = path.Dir(missing) {
		if err := u.count(0); err != nil {
			return err
		}
	}
	return os.MkdirAll(dir, 0o755)
}

// whiteOut removes what lower layers have at a name in a directory of the image. The directory may be gone already.
func (u *Unpacker) whiteOut(parent, name string) error {
	if name == "" || name == "." || name == ".." {
		return errors.New("it is a whiteout of no file")
	}
	dir, err := securejoin.SecureJoin(u.Root, parent)
	if err != nil || !disk.IsDir(dir) {
		return err
	}
	return u.removeLower(dir+"/"+name, false)
}

// removeLower removes what lower layers have at a real path. With keepTop, it removes only what they have below it.
func (u *Unpacker) removeLower(target string, keepTop bool) error {
	if !keepTop && !u.own[target] {
		return u.remove(target)
	} else if stat, _ := disk.Lstat(target); !stat.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(target)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = u.removeLower(target+"/"+entries[i].Name(), false)
	}
	return err
}

func (u *Unpacker) remove(target string) error {
	clear(u.dirs) // The way to one of them may have led through it.
	return os.RemoveAll(target)
}

// create replaces whatever is at a real path, and so never writes through a symlink or a hard link.
func (u *Unpacker) create(target string, header *tar.Header, content io.Reader) error {
	if stat, err := disk.Lstat(target); err == nil && stat.IsDir() && header.Typeflag == tar.TypeDir {
		return os.Chmod(target, usableMode(header.FileInfo().Mode()))
	} else if err == nil {
		if err := u.remove(target); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return cmp.Or(os.Mkdir(target, 0o700), os.Chmod(target, usableMode(header.FileInfo().Mode())))
	case tar.TypeReg, tar.TypeGNUSparse:
		return cmp.Or(u.write(target, header, content), setTime(target, header.ModTime))
	case tar.TypeSymlink:
		clear(u.dirs) // The way to one of them may have passed this name while it was missing.
		return cmp.Or(os.Symlink(header.Linkname, target), setTime(target, header.ModTime))
	case tar.TypeLink:
		return u.link(target, path.Clean("/"+header.Linkname))
	}
	return nil
}

func (u *Unpacker) write(target string, header *tar.Header, content io.Reader) error {
	if err := u.CheckRoom(header.Size); err != nil {
		return err
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, u.buffer)
	return cmp.Or(err, file.Chmod(usableMode(header.FileInfo().Mode())), file.Close())
}

func (u *Unpacker) link(target, name string) error {
	dir, err := securejoin.SecureJoin(u.Root, path.Dir(name))
	if err != nil {
		return err
	}
	clear(u.dirs) // It may be a link to a symlink.
	err = unix.Linkat(unix.AT_FDCWD, dir+"/"+path.Base(name), unix.AT_FDCWD, target, 0)
	if errors.Is(err, unix.ENOENT) && disk.Within(name, "/dev") { // Devices were left out.
		return nil
	} else if errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("it is a hard link to %.200q, which is no file of the image; build the image again", name)
	}
	return err
}

// usableMode lets the owner read, change and remove a file, as root could. It drops the setuid and setgid bits.
func usableMode(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() || mode&0o111 != 0 {
		return mode.Perm() | 0o700
	}
	return mode.Perm() | 0o600
}

func setTime(target string, modified time.Time) error {
	at := unix.NsecToTimespec(max(0, modified.UnixNano()))
	return unix.UtimesNanoAt(unix.AT_FDCWD, target, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}
