package probe

import "cmp"

var doca = sdkKind{
	name:      "doca",
	patterns:  []string{"opt/mellanox/doca-*", "opt/mellanox/doca"},
	variables: []string{"DOCA_HOME"},
	matches:   isDOCA,
	version:   docaVersion,
	siblings:  []string{"dpdk", "flexio"},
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
