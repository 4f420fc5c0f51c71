package probe

import (
	"cmp"
	"path/filepath"
)

var hpcx = sdkKind{
	name:      "hpcx",
	patterns:  []string{"opt/hpcx?*", "opt/hpcx", "opt/hpcx/hpcx*", "opt/mellanox/hpcx*", "usr/local/hpcx*"},
	variables: []string{"HPCX_HOME", "HPCX_DIR"},
	matches:   isHPCX,
	version:   hpcxVersion,
	givenVersion: func(root string) string {
		return cmp.Or(hpcxVersion(root), versionIn(root, dottedNumber, "VERSION"))
	},
}

// isHPCX does not require hpcx-init.sh, which some container images leave out.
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
