package probe

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SDKAt describes the SDK in a directory that a user has named.
func SDKAt(name, dir string) (*kilnv1.Sdk, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !disk.IsDir(dir) {
		return nil, fmt.Errorf("%s is not a directory", dir)
	}
	sdk := &kilnv1.Sdk{Name: name, Path: dir}
	switch kind, known := sdkKindNamed(name); {
	case !known:
		sdk.Version = cmp.Or(versionIn(dir, dottedNumber, "VERSION"), pkgConfigVersion(dir, name))
	case kind.givenVersion != nil:
		sdk.Version = kind.givenVersion(dir)
	default:
		sdk.Version = kind.version(dir)
	}
	return sdk, nil
}

// Distinct drops each SDK that has the same name and the same real directory as an earlier one.
func Distinct(sdks []*kilnv1.Sdk) []*kilnv1.Sdk {
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(sdks, func(sdk *kilnv1.Sdk) bool {
		resolved, _ := filepath.EvalSymlinks(sdk.GetPath())
		key := [2]string{sdk.GetName(), resolved}
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

// PkgConfigDirs returns the directories of an SDK's .pc files.
func PkgConfigDirs(sdk *kilnv1.Sdk) []string {
	dirs := glob(sdk.GetPath(), pkgConfigDirs...)
	kind, _ := sdkKindNamed(sdk.GetName())
	for _, sibling := range glob(filepath.Dir(sdk.GetPath()), kind.siblings...) {
		dirs = append(dirs, glob(sibling, pkgConfigDirs...)...)
	}
	return dirs
}

var pkgConfigDirs = []string{"lib/pkgconfig", "lib64/pkgconfig", "lib/*-linux-gnu/pkgconfig", "share/pkgconfig", "pkgconfig"}

const dottedNumber = `(\d+(?:\.\d+)+)`

func pkgConfigVersion(root, name string) string {
	for _, dir := range glob(root, pkgConfigDirs...) {
		if version := versionIn(dir, `(?m)^Version:\s*`+dottedNumber, name+".pc"); version != "" {
			return version
		}
	}
	return ""
}

// versionIn returns the first group of pattern, from the first of the files in dir that has it.
func versionIn(dir, pattern string, files ...string) string {
	for _, path := range glob(dir, files...) {
		if version := firstGroup(pattern, readText(path)); version != "" {
			return version
		}
	}
	return ""
}

// glob matches patterns below dir. Special characters in dir itself are taken literally.
func glob(dir string, patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, match := range matches {
			paths = append(paths, filepath.Join(dir, match))
		}
	}
	return paths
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
func Recognise(dir string) (*kilnv1.Sdk, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for _, kind := range sdkKinds {
		if kind.matches(dir) {
			return SDKAt(kind.name, dir)
		}
	}
	return SDKAt(filepath.Base(dir), dir)
}
