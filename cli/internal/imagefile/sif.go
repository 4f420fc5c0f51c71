package imagefile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/apptainer/sif/v2/pkg/sif"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/buildinfo"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func isSIF(file io.ReaderAt) bool {
	const magic, offset = "SIF_MAGIC", 32
	found := make([]byte, len(magic))
	_, err := file.ReadAt(found, offset)
	return err == nil && string(found) == magic
}

// hasFewDescriptors checks a count in the header. The library allocates that many, so a damaged count would crash it.
func hasFewDescriptors(file io.ReaderAt) bool {
	const offset, most = 88, 1 << 16
	var count [8]byte
	_, err := file.ReadAt(count[:], offset)
	return err == nil && binary.LittleEndian.Uint64(count[:]) <= most
}

// readSIF makes an image of one layer from the file's squashfs. The layer is never stored: it is made again if it must be sent.
func (f *File) readSIF(ctx context.Context, cacheDir string) error {
	root, arch, err := systemPartition(f.file)
	if err != nil {
		return err
	}
	open := func() io.ReadCloser {
		r, w := io.Pipe()
		go func() { w.CloseWithError(writeLayer(ctx, w, root)) }()
		return r
	}
	layer, err := f.measure(open, cacheDir)
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("has a file system that kiln cannot read (%w); build it again, with Apptainer's default compression", err))
	}
	f.blobs[blob.Digest(layer.GetDigest())] = content{layer.GetSize(), open}
	config, err := json.Marshal(v1.ConfigFile{OS: "linux", Architecture: arch})
	if err != nil {
		return err
	}
	return f.addImage(config, []*kilnv1.Layer{layer})
}

func systemPartition(file *os.File) (_ io.ReaderAt, arch string, _ error) {
	if !hasFewDescriptors(file) {
		return nil, "", errors.New("is cut off or damaged; copy it again")
	}
	container, err := sif.LoadContainer(file, sif.OptLoadWithCloseOnUnload(false))
	if err != nil {
		return nil, "", errors.New("is cut off or damaged; copy it again")
	} else if overlays, _ := container.GetDescriptors(sif.WithPartitionType(sif.PartOverlay)); len(overlays) > 0 {
		return nil, "", errors.New("has an overlay, whose changes would be lost; make those in its definition file, and build it again")
	}
	partition, err := container.GetDescriptor(sif.WithPartitionType(sif.PartPrimSys))
	if err != nil {
		return nil, "", errors.New("has no system partition; build it with 'apptainer build', and not in OCI mode")
	}
	kind, _, arch, err := partition.PartitionMetadata()
	if err != nil || kind != sif.FsSquash {
		return nil, "", errors.New("is encrypted, or not a squashfs; build it with a plain 'apptainer build'")
	} else if info, err := file.Stat(); err != nil || info.Size() < partition.Offset()+partition.Size() {
		return nil, "", errors.New("is cut off or damaged; copy it again")
	}
	return io.NewSectionReader(file, partition.Offset(), partition.Size()), arch, nil
}

// measure returns the digest and the size of the file's layer. That reads the whole file, so they are kept until the file changes.
func (f *File) measure(open func() io.ReadCloser, cacheDir string) (*kilnv1.Layer, error) {
	path, _ := filepath.EvalSymlinks(f.file.Name())
	stat, statErr := disk.Lstat(path)
	key := blob.Sum(fmt.Appendln(nil, buildinfo.Version(), path, stat.Inode, stat.Size, stat.Mtime, stat.Ctime))
	note, layer := filepath.Join(cacheDir, key.String()), &kilnv1.Layer{}
	if kept, _ := os.ReadFile(note); proto.Unmarshal(kept, layer) == nil && len(layer.GetDigest()) == sha256.Size {
		return layer, nil
	}
	// A file that was written just now could change again, and keep its times.
	isSettled := statErr == nil && time.Since(time.Unix(0, stat.Ctime)) > 2*time.Second
	data := open()
	defer data.Close()
	digest, size, err := blob.Hash(io.Discard, data)
	layer = &kilnv1.Layer{Digest: digest[:], Size: size}
	if encoded, _ := proto.Marshal(layer); err == nil && isSettled && os.MkdirAll(cacheDir, 0o700) == nil {
		_ = disk.Publish(note, encoded, 0o600) // Without it, the next build only reads more.
	}
	return layer, err
}
