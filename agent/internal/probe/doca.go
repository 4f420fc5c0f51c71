package probe

import (
	"cmp"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (h Host) docaRoots() []string {
	return append(glob(h.Root, "opt/mellanox/doca-*", "opt/mellanox/doca"), h.fromEnvironment(docaVariables...)...)
}

func (h Host) docaSDKs() []*kilnv1.Sdk {
	var sdks []*kilnv1.Sdk
	for _, root := range h.docaRoots() {
		if isDOCA(root) {
			sdks = append(sdks, &kilnv1.Sdk{Name: "doca", Version: docaVersion(root), Path: root})
		}
	}
	return Distinct(sdks)
}

// isDOCA is false on a host with only DOCA's drivers, which has the directory but nothing to build with.
func isDOCA(root string) bool {
	return len(glob(root, "include/doca_*.h")) > 0 || pkgConfigVersion(root, "doca-common") != ""
}

func docaVersion(root string) string {
	return cmp.Or(
		versionIn(root, dottedNumber, "VERSION", "applications/VERSION"),
		pkgConfigVersion(root, "doca-common"),
		versionIn(root, `#\s*define\s+DOCA_VER(?:SION)?_STRING\s+"`+dottedNumber, "include/doca_version.h"),
	)
}
