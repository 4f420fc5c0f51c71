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

// SDKAt describes the SDK that someone says is in dir.
func SDKAt(name, dir string) (*kilnv1.Sdk, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !disk.IsDir(dir) {
		return nil, fmt.Errorf("%s is not a directory", dir)
	}
	sdk := &kilnv1.Sdk{Name: name, Path: dir}
	switch name {
	case "cuda":
		sdk.Version = cudaVersion(dir)
	case "doca":
		sdk.Version = docaVersion(dir)
	case "hpcx":
		sdk.Version = cmp.Or(hpcxVersion(dir), versionIn(dir, dottedNumber, "VERSION"))
	default:
		sdk.Version = cmp.Or(versionIn(dir, dottedNumber, "VERSION"), pkgConfigVersion(dir, name))
	}
	return sdk, nil
}

// Distinct drops each SDK that an earlier one of its name leads to, through a symlink or not.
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
	if sdk.GetName() == "doca" { // Its .pc files require those of its neighbours.
		for _, neighbour := range glob(filepath.Dir(sdk.GetPath()), "dpdk", "flexio") {
			dirs = append(dirs, glob(neighbour, pkgConfigDirs...)...)
		}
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

// glob matches patterns below dir, whose own name is no pattern.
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

// NamedSDKDirs returns the directories of the SDKs that the environment names.
func (h Host) NamedSDKDirs() []string {
	return h.fromEnvironment(slices.Concat(cudaVariables, docaVariables, hpcxVariables, []string{"NVHPC_ROOT"})...)
}

var (
	cudaVariables = []string{"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"}
	docaVariables = []string{"DOCA_HOME"}
	hpcxVariables = []string{"HPCX_HOME", "HPCX_DIR"}
)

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
	switch {
	case err != nil:
		return nil, err
	case cudaVersion(dir) != "":
		return SDKAt("cuda", dir)
	case isDOCA(dir):
		return SDKAt("doca", dir)
	case isHPCX(dir):
		return SDKAt("hpcx", dir)
	}
	return SDKAt(filepath.Base(dir), dir)
}
