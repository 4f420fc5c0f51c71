package probe

import (
	"cmp"
	"path/filepath"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// hpcxRoots has the versioned names first, as cudaRoots has.
func (h Host) hpcxRoots() []string {
	return append(glob(h.Root, "opt/hpcx?*", "opt/hpcx", "opt/hpcx/hpcx*", "opt/mellanox/hpcx*", "usr/local/hpcx*"),
		h.fromEnvironment(hpcxVariables...)...)
}

func (h Host) hpcxSDKs() []*kilnv1.Sdk {
	var sdks []*kilnv1.Sdk
	for _, root := range h.hpcxRoots() {
		if isHPCX(root) {
			sdks = append(sdks, &kilnv1.Sdk{Name: "hpcx", Version: hpcxVersion(root), Path: root})
		}
	}
	return Distinct(sdks)
}

// isHPCX does not insist on hpcx-init.sh, which some container images leave out.
func isHPCX(root string) bool {
	return len(glob(root, "ucx/lib", "ompi/lib")) > 0 && (len(glob(root, "hpcx-init.sh")) > 0 || statedHPCXVersion(root) != "")
}

func statedHPCXVersion(root string) string {
	return versionIn(root, `HPC-X v?`+dottedNumber, "VERSION")
}

func hpcxVersion(root string) string {
	resolved, _ := filepath.EvalSymlinks(root)
	return cmp.Or(statedHPCXVersion(root), firstGroup(`hpcx-v?`+dottedNumber, filepath.Base(resolved)))
}
