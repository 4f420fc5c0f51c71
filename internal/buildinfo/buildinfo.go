// Package buildinfo reports the version of this kiln binary.
package buildinfo

import "runtime/debug"

// version is set by the linker in packaged builds.
var version string

// Version returns the version of a packaged build, or else the module version that Go recorded, or else "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
