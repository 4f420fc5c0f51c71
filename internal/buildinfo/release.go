// Package buildinfo says which kiln this is.
package buildinfo

import "runtime/debug"

// version is set by the linker in packaged builds.
var version string

// Version returns the release, or what Go knows of a build from a checkout.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
