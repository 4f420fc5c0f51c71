package probe

import (
	"cmp"
	"path/filepath"
)

var hpcx = sdkKind{
	name:      "hpcx",
	patterns:  []string{"opt/hpcx?*", "opt/hpcx", "opt/hpcx/hpcx*", "opt/mellanox/hpcx*", "usr/local/hpcx*"},
	variables: []string{"HPCX_HOME", "HPCX_DIR"},
	matches:   Host.isHPCX,
	version:   Host.hpcxVersion,
	givenVersion: func(h Host, root string) string {
		return cmp.Or(h.hpcxVersion(root), h.versionIn(root, dottedNumber, "VERSION"))
	},
}

// isHPCX does not require hpcx-init.sh, which some container images leave out.
func (h Host) isHPCX(root string) bool {
	return len(h.Files.Glob(root, "ucx/lib", "ompi/lib")) > 0 && (len(h.Files.Glob(root, "hpcx-init.sh")) > 0 || h.statedHPCXVersion(root) != "")
}

func (h Host) statedHPCXVersion(root string) string {
	return h.versionIn(root, `HPC-X v?`+dottedNumber, "VERSION")
}

func (h Host) hpcxVersion(root string) string {
	resolved, _ := h.Files.Resolve(root)
	return cmp.Or(h.statedHPCXVersion(root), firstGroup(`hpcx-v?`+dottedNumber, filepath.Base(resolved)))
}
