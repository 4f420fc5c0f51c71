package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
)

var cuda = sdkKind{
	name: "cuda",
	patterns: []string{
		"usr/local/cuda-*.*", "usr/local/cuda-*", "usr/local/cuda", "opt/cuda-*", "opt/cuda", "usr/lib/cuda",
		"opt/nvidia/hpc_sdk/Linux_*/*/cuda/*.*",
	},
	variables: []string{"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"},
	matches:   func(root string) bool { return cudaVersion(root) != "" },
	version:   cudaVersion,
	// An uninstalled toolkit often leaves its directory behind.
	isUsable:       func(root string) bool { return len(glob(root, "bin/nvcc", "include", "targets")) > 0 },
	bundleVariable: "NVHPC_ROOT",
	bundlePattern:  "cuda/*.*",
	rootsFromPath:  toolkitsOnPath,
}

// toolkitsOnPath returns the root of the toolkit of each nvcc on a PATH.
func toolkitsOnPath(ctx context.Context, searchPath string) []string {
	var roots []string
	for _, dir := range filepath.SplitList(searchPath) {
		if nvcc := LookPath(dir, "nvcc"); nvcc != "" {
			roots = append(roots, toolkitOf(ctx, nvcc))
		}
	}
	return roots
}

// toolkitOf returns the root of the toolkit of an nvcc, which may be a wrapper that lies elsewhere.
func toolkitOf(ctx context.Context, nvcc string) string {
	if root := filepath.Dir(filepath.Dir(nvcc)); cudaVersion(root) != "" {
		return root
	}
	if top := firstGroup(`(?m)^#\$ TOP=(/.*)$`, programOutput(ctx, nvcc, "-v", "no-such-input")); top != "" {
		return filepath.Clean(top)
	}
	return ""
}

// cudaVersion reads the version from the toolkit's files. It does not ask nvcc, whose third number is not the patch level.
func cudaVersion(root string) string {
	if root == "" {
		return ""
	}
	var manifest struct{ CUDA struct{ Version string } }
	_ = json.Unmarshal([]byte(readText(filepath.Join(root, "version.json"))), &manifest) // The next source stands in.
	if version := cmp.Or(manifest.CUDA.Version, versionIn(root, `CUDA Version `+dottedNumber, "version.txt")); version != "" {
		return version
	}
	number, err := strconv.Atoi(versionIn(root, `(?m)^\s*#\s*define\s+CUDA_VERSION\s+(\d+)`, "include/cuda.h", "targets/*/include/cuda.h"))
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d", number/1000, number%1000/10)
}
