package probe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SDKAt describes the SDK in a directory that a user has named.
func (h Host) SDKAt(name, dir string) (*kilnv1.Sdk, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !h.Files.IsDir(dir) {
		return nil, fmt.Errorf("%s is not a directory", dir)
	}
	sdk := &kilnv1.Sdk{Name: name, Path: dir}
	switch kind, known := sdkKindNamed(name); {
	case !known:
		sdk.Version = cmp.Or(h.versionIn(dir, dottedNumber, "VERSION"), h.pkgConfigVersion(dir, name))
	case kind.givenVersion != nil:
		sdk.Version = kind.givenVersion(h, dir)
	default:
		sdk.Version = kind.version(h, dir)
	}
	return sdk, nil
}

// Distinct drops each SDK that has the same name and the same real directory as an earlier one.
func (h Host) Distinct(sdks []*kilnv1.Sdk) []*kilnv1.Sdk {
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(sdks, func(sdk *kilnv1.Sdk) bool {
		resolved, _ := h.Files.Resolve(sdk.GetPath())
		key := [2]string{sdk.GetName(), resolved}
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

// PkgConfigDirs returns the directories of an SDK's .pc files.
func (h Host) PkgConfigDirs(sdk *kilnv1.Sdk) []string {
	dirs := h.Files.Glob(sdk.GetPath(), pkgConfigDirs...)
	for _, sibling := range h.SiblingsOf(sdk) {
		dirs = append(dirs, h.Files.Glob(sibling, pkgConfigDirs...)...)
	}
	return dirs
}

// SiblingsOf returns the directories beside an SDK that it needs.
func (h Host) SiblingsOf(sdk *kilnv1.Sdk) []string {
	kind, _ := sdkKindNamed(sdk.GetName())
	return h.Files.Glob(filepath.Dir(sdk.GetPath()), kind.siblings...)
}

var pkgConfigDirs = []string{"lib/pkgconfig", "lib64/pkgconfig", "lib/*-linux-gnu/pkgconfig", "share/pkgconfig", "pkgconfig"}

const dottedNumber = `(\d+(?:\.\d+)+)`

func (h Host) pkgConfigVersion(root, name string) string {
	for _, dir := range h.Files.Glob(root, pkgConfigDirs...) {
		if version := h.versionIn(dir, `(?m)^Version:\s*`+dottedNumber, name+".pc"); version != "" {
			return version
		}
	}
	return ""
}

// versionIn returns the first group of pattern, from the first of the files in dir that has it.
func (h Host) versionIn(dir, pattern string, files ...string) string {
	for _, path := range h.Files.Glob(dir, files...) {
		if version := firstGroup(pattern, h.read(path)); version != "" {
			return version
		}
	}
	return ""
}

// fromEnvironment returns the directories that the variables name.
func (h Host) fromEnvironment(variables ...string) []string {
	var dirs []string
	for _, variable := range variables {
		if dir := h.Getenv(variable); filepath.IsAbs(dir) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}

// Recognise describes the SDK in dir, and names it by what it holds, or else after its directory.
func (h Host) Recognise(dir string) (*kilnv1.Sdk, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for _, kind := range sdkKinds {
		if kind.matches(h, dir) {
			return h.SDKAt(kind.name, dir)
		}
	}
	return h.SDKAt(filepath.Base(dir), dir)
}
