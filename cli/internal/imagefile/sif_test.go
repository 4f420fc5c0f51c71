package imagefile

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apptainer/sif/v2/pkg/sif"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// blockSize is the smallest that a squashfs can have, which keeps the files of these tests small.
const blockSize = 4096

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(size)}).Read(data))
	return data
}

func plant(t *testing.T, files map[string][]byte) string {
	t.Helper()
	root := t.TempDir()
	for name, data := range files {
		must(0, errors.Join(os.MkdirAll(filepath.Dir(root+"/"+name), 0o755), os.WriteFile(root+"/"+name, data, 0o644)))
	}
	return root
}

// plantEveryKind returns a tree that has each form in which a squashfs stores a file.
func plantEveryKind(t *testing.T) string {
	t.Helper()
	text, hole, longest := bytes.Repeat([]byte("text"), blockSize/4), make([]byte, blockSize), strings.Repeat("n", 255)
	files := map[string][]byte{
		"empty": nil, "small": []byte("small"), "copy of small": []byte("small"), "bin/tool": []byte("#!"), "not \xff UTF-8\n": nil, longest + "/" + longest: text,
		"blocks/less": noise(blockSize - 1), "blocks/one": noise(blockSize), "blocks/more": noise(blockSize + 1),
		"blocks/two": slices.Concat(text, text), "blocks/mixed": slices.Concat(text, noise(2*blockSize), text, text[:9]),
		"holes/only": hole, "holes/small": hole[:9], "holes/first": slices.Concat(hole, text), "holes/middle": slices.Concat(text, hole, hole, text[:9]),
		"holes/last": slices.Concat(text, hole, hole), "holes/last and short": slices.Concat(text, hole, hole[:9]),
	}
	for i := range 300 { // Its listing needs several headers, and more than one block of metadata.
		files[fmt.Sprintf("big/%040d", i)] = fmt.Append(nil, i)
	}
	root := plant(t, files)
	must(0, errors.Join(os.Link(root+"/small", root+"/bin/hard link"), os.Link(root+"/holes/last", root+"/linked holes"), os.Link(root+"/empty", root+"/linked empty"),
		os.Symlink("/bin/tool", root+"/absolute"), os.Symlink("bin", root+"/relative"), os.Symlink(longest+"/absent", root+"/dangling"),
		os.Mkdir(root+"/void", 0o700), os.Chmod(root+"/bin/tool", 0o751|fs.ModeSetuid), os.Chtimes(root+"/small", time.Time{}, time.Unix(1e9, 0)),
		syscall.Mkfifo(root+"/pipe", 0o600)))
	return root
}

func squash(t *testing.T, root string, options ...string) []byte {
	t.Helper()
	path := t.TempDir() + "/squashfs"
	args := append([]string{root, path, "-b", fmt.Sprint(blockSize), "-processors", "1", "-mem", "64M", "-nopad"}, options...)
	if output, err := exec.CommandContext(t.Context(), "mksquashfs", args...).CombinedOutput(); err != nil {
		t.Fatalf("mksquashfs, of the package squashfs-tools: %v\n%s", err, output)
	}
	return must(os.ReadFile(path))
}

func partition(data []byte, format sif.FSType, kind sif.PartType, arch string) sif.DescriptorInput {
	return must(sif.NewDescriptorInput(sif.DataPartition, bytes.NewReader(data), sif.OptPartitionMetadata(format, kind, arch)))
}

func system(squashed []byte) sif.DescriptorInput {
	return partition(squashed, sif.FsSquash, sif.PartPrimSys, "ppc64le")
}

// sifOf returns a .sif file that has a definition, and then the parts.
func sifOf(parts ...sif.DescriptorInput) []byte {
	var file sif.Buffer
	definition := must(sif.NewDescriptorInput(sif.DataDeffile, strings.NewReader("Bootstrap: scratch")))
	must(sif.CreateContainer(&file, sif.OptCreateWithDescriptors(definition), sif.OptCreateWithDescriptors(parts...)))
	return file.Bytes()
}

// fileState is what a layer keeps of a file.
type fileState struct {
	Kind       byte
	Mode, Time int64
	// Content is a digest, or the target of a link.
	Content string
}

func statesInTree(root string) map[string]fileState {
	states, firstNames := map[string]fileState{}, map[uint64]string{}
	must(0, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		name, stat := path[len(root)+1:], must(disk.Lstat(path))
		state := fileState{Kind: tar.TypeDir, Mode: int64(stat.Mode & 0o777), Time: time.Unix(0, stat.Mtime).Unix()}
		switch first, isLinked := firstNames[stat.Inode]; {
		case stat.IsDir():
		case stat.IsSymlink():
			state.Kind, state.Content = tar.TypeSymlink, must(os.Readlink(path))
		case !stat.IsRegular():
			return nil
		case isLinked:
			state.Kind, state.Content = tar.TypeLink, first
		default:
			state.Kind, state.Content, firstNames[stat.Inode] = tar.TypeReg, blob.Sum(must(os.ReadFile(path))).String(), name
		}
		states[name] = state
		return nil
	}))
	return states
}

func statesInLayer(layer string) map[string]fileState {
	plain, states := must(zstd.NewReader(strings.NewReader(layer))), map[string]fileState{}
	defer plain.Close()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return states
		}
		state := fileState{must(header, err).Typeflag, header.Mode, header.ModTime.Unix(), header.Linkname}
		if header.Typeflag == tar.TypeReg {
			state.Content = blob.Sum(must(io.ReadAll(archive))).String()
		}
		states[header.Name] = state
	}
}

func TestTheLayerOfASIFMatchesItsTree(t *testing.T) {
	root := plantEveryKind(t)
	want := statesInTree(root)
	var firstID []byte
	for _, options := range []string{"-comp gzip", "-comp zstd", "-comp xz -Xbcj x86", "-no-fragments", "-always-use-fragments -noI -noD -noF", "-b 128K"} {
		f, err := openBytes(t, sifOf(system(squash(t, root, strings.Fields(options)...))))
		if err != nil {
			t.Errorf("%s: %v", options, err)
			continue
		}
		if firstID == nil {
			firstID = f.IDs[0]
		}
		// The layer is made again here, and checked against the digest that Open has found.
		if diff := cmp.Diff(want, statesInLayer(layersByArch(f)["ppc64le"][0])); diff != "" {
			t.Errorf("%s: %s", options, diff)
		} else if !bytes.Equal(f.IDs[0], firstID) {
			t.Errorf("%s: the same tree gives another image", options)
		}
	}
}

func TestWrongSIFsNameTheRemedy(t *testing.T) {
	root := plant(t, map[string][]byte{"file": bytes.Repeat([]byte("text"), blockSize)})
	squashed := squash(t, root)
	good := sifOf(system(squashed))
	withDescriptors := func(count int64) []byte {
		const countOffset = 88
		return slices.Concat(good[:countOffset], binary.LittleEndian.AppendUint64(nil, uint64(count)), good[countOffset+8:])
	}
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"cut off in its header":     {good[:50], "is cut off"},
		"cut off in its list":       {good[:5000], "is cut off"},
		"cut off in its system":     {good[:len(good)-1], "is cut off"},
		"a list that is too long":   {withDescriptors(1 << 60), "damaged"},
		"a list of negative length": {withDescriptors(-1), "damaged"},
		"no system":                 {sifOf(), "has no system partition"},
		"an overlay":                {sifOf(system(squashed), partition([]byte("ext3"), sif.FsExt3, sif.PartOverlay, "ppc64le")), "has an overlay"},
		"encrypted":                 {sifOf(partition(squashed, sif.FsEncryptedSquashfs, sif.PartPrimSys, "amd64")), "is encrypted"},
		"another architecture":      {sifOf(partition(squashed, sif.FsSquash, sif.PartPrimSys, "s390x")), `is for "linux/s390x"`},
		"no squashfs":               {sifOf(system(noise(1000))), "has a file system that kiln cannot read"},
		"half a squashfs":           {sifOf(system(squashed[:len(squashed)/2])), "has a file system that kiln cannot read"},
		"lz4":                       {sifOf(system(squash(t, root, "-comp", "lz4"))), "default compression"},
		"lzo":                       {sifOf(system(squash(t, root, "-comp", "lzo"))), "default compression"},
	} {
		if _, err := openBytes(t, c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// A squashfs has no checksums but those of its compressed blocks, so every block here is one that compresses.
func TestDamageToASquashfsNeverGivesOtherFiles(t *testing.T) {
	files := map[string][]byte{"large": bytes.Repeat([]byte("text"), blockSize/2+9)}
	for i := range 5 {
		files[fmt.Sprint("small file ", i)] = bytes.Repeat([]byte{byte('a' + i)}, 50)
	}
	squashed := squash(t, plant(t, files))
	var want bytes.Buffer
	must(0, writeLayer(t.Context(), &want, bytes.NewReader(squashed)))
	const superblockSize = 96
	failures := 0
	for offset := superblockSize; offset < len(squashed); offset += 5 {
		damaged := slices.Clone(squashed)
		damaged[offset] ^= 0x55
		var got bytes.Buffer
		if err := writeLayer(t.Context(), &got, bytes.NewReader(damaged)); err != nil {
			failures++
		} else if !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("damage at byte %d gives another layer", offset)
		}
	}
	if failures == 0 {
		t.Error("no damage was noticed")
	}
}

func TestReadingASIFCanBeCancelled(t *testing.T) {
	dir := plant(t, map[string][]byte{"a.sif": sifOf(system(squash(t, plant(t, map[string][]byte{"file": nil}))))})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, dir+"/a.sif", dir); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestASIFIsReadOnceUntilItChanges(t *testing.T) {
	sifWith := func(text string) []byte {
		return sifOf(system(squash(t, plant(t, map[string][]byte{"file": []byte(text)}))))
	}
	dir, changed := plant(t, map[string][]byte{"a.sif": sifWith("old")}), sifWith("other")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	isKnown := func() bool { // With this context, Open fails if it has to read the file system.
		f, err := Open(cancelled, dir+"/a.sif", dir+"/cache")
		if err == nil {
			f.Close()
		}
		return err == nil
	}
	writtenAt := time.Unix(0, must(disk.Lstat(dir+"/a.sif")).Ctime)
	synctest.Test(t, func(t *testing.T) {
		for _, age := range []time.Duration{time.Second, time.Minute} {
			<-time.After(time.Until(writtenAt.Add(age))) // Only the clock of the bubble moves.
			must(Open(t.Context(), dir+"/a.sif", dir+"/cache")).Close()
			if isKnown() != (age == time.Minute) {
				t.Errorf("at the age of %v, its digest is kept: %v", age, isKnown())
			}
		}
	})
	if must(0, os.WriteFile(dir+"/a.sif", changed, 0o600)); isKnown() {
		t.Error("the digest of the old content is used")
	}
}
