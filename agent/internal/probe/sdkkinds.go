package probe

import (
	"context"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// sdkKinds lists the SDKs that an agent finds by itself. Each is defined in a file of its own.
var sdkKinds = []sdkKind{cuda, doca, hpcx}

// sdkKind says how to find one kind of SDK. The fields after version are optional.
type sdkKind struct {
	// name is the SDK's name in recipes.
	name string
	// patterns match the usual install directories, relative to the root of the file system. Put the
	// versioned names first, so that an SDK keeps its path when a link such as "cuda" is pointed elsewhere.
	patterns []string
	// variables are the environment variables that may name an install directory.
	variables []string
	// matches reports whether a directory holds this kind of SDK.
	matches func(h Host, root string) bool
	// version returns the version of the SDK in a directory, or "".
	version func(h Host, root string) string

	// givenVersion replaces version for a directory that a user has named.
	givenVersion func(h Host, root string) string
	// isUsable is a further test that a directory must pass before the agent offers it unasked.
	isUsable func(h Host, root string) bool
	// bundleVariable names the directory of a larger product, below which bundlePattern matches this SDK.
	bundleVariable, bundlePattern string
	// rootsFromPath finds more install directories through the programs on the PATH. It may run them.
	rootsFromPath func(ctx context.Context, h Host) []string
	// siblings are the directories beside the SDK whose .pc files its own .pc files require.
	siblings []string
}

// sdkKindNamed returns the kind with a name, and whether there is one.
func sdkKindNamed(name string) (sdkKind, bool) {
	i := slices.IndexFunc(sdkKinds, func(kind sdkKind) bool { return kind.name == name })
	if i < 0 {
		return sdkKind{}, false
	}
	return sdkKinds[i], true
}

// candidateRoots returns the directories in which an SDK of a kind may be installed. It runs no program.
func (h Host) candidateRoots(kind sdkKind) []string {
	roots := append(h.Files.Glob("/", kind.patterns...), h.fromEnvironment(kind.variables...)...)
	for _, bundle := range h.bundleDirs(kind) {
		roots = append(roots, h.Files.Glob(bundle, kind.bundlePattern)...)
	}
	return roots
}

func (h Host) bundleDirs(kind sdkKind) []string {
	if kind.bundleVariable == "" {
		return nil
	}
	return h.fromEnvironment(kind.bundleVariable)
}

// sdks returns the installed SDKs of all kinds.
func (h Host) sdks(ctx context.Context) []*kilnv1.Sdk {
	var sdks []*kilnv1.Sdk
	for _, kind := range sdkKinds {
		roots := h.candidateRoots(kind)
		if kind.rootsFromPath != nil {
			roots = append(roots, kind.rootsFromPath(ctx, h)...)
		}
		for _, root := range roots {
			if kind.matches(h, root) && (kind.isUsable == nil || kind.isUsable(h, root)) {
				sdks = append(sdks, &kilnv1.Sdk{Name: kind.name, Version: kind.version(h, root), Path: root})
			}
		}
	}
	return h.Distinct(sdks)
}

// NamedSDKDirs returns the directories of the SDKs that the environment names.
func (h Host) NamedSDKDirs() []string {
	var sdks, bundles []string
	for _, kind := range sdkKinds {
		sdks = append(sdks, h.fromEnvironment(kind.variables...)...)
		bundles = append(bundles, h.bundleDirs(kind)...)
	}
	return append(sdks, bundles...)
}
