package probe

import "cmp"

var doca = sdkKind{
	name:      "doca",
	patterns:  []string{"opt/mellanox/doca-*", "opt/mellanox/doca"},
	variables: []string{"DOCA_HOME"},
	matches:   Host.isDOCA,
	version:   Host.docaVersion,
	siblings:  []string{"dpdk", "flexio"},
}

// isDOCA is false on a host with only DOCA's drivers, which has the directory but nothing to build with.
func (h Host) isDOCA(root string) bool {
	return len(h.Files.Glob(root, "include/doca_*.h")) > 0 || h.pkgConfigVersion(root, "doca-common") != ""
}

func (h Host) docaVersion(root string) string {
	return cmp.Or(
		h.versionIn(root, dottedNumber, "VERSION", "applications/VERSION"),
		h.pkgConfigVersion(root, "doca-common"),
		h.versionIn(root, `#\s*define\s+DOCA_VER(?:SION)?_STRING\s+"`+dottedNumber, "include/doca_version.h"),
	)
}
