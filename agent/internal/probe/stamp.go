package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Stamp returns a digest that changes when a new probe is likely to differ from known. It runs no program.
// sdkDirs are further places in which an SDK may come and go.
func (h Host) Stamp(known *kilnv1.Machine, sdkDirs []string) blob.Digest {
	id := newIdentity()
	fmt.Fprintln(id.hash, h.ModuleScripts(), h.Files.Glob("/", toolsetCompilers, verbsDevices, "dev/infiniband/*", "dev/nvidia*", "proc/driver/nvidia/gpus/*"))
	for _, path := range append(filepath.SplitList(h.Getenv("PATH")), "/etc/os-release") {
		id.addFile(h.Files.OnDisk(path))
	}
	for _, tool := range known.GetTools() {
		id.addFile(h.Files.OnDisk(tool.GetPath()))
	}
	roots := slices.Clone(sdkDirs)
	for _, kind := range sdkKinds {
		roots = append(roots, h.candidateRoots(kind)...)
	}
	for _, sdk := range known.GetSdks() {
		roots = append(roots, sdk.GetPath())
	}
	slices.Sort(roots)
	for _, root := range slices.Compact(roots) {
		id.addOutline(h.Files.OnDisk(root))
	}
	return id.sum()
}

// addOutline adds an SDK's top level, and the directories in which its version and its faults show.
func (id *identity) addOutline(root string) {
	id.addFile(root)
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		id.addFile(filepath.Join(root, entry.Name()))
	}
	for _, path := range (rootfs.FS{}).Glob(root, "lib/pkgconfig", "lib64/pkgconfig", "targets/*/*", "applications/VERSION") {
		id.addFile(path)
	}
}
