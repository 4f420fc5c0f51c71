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
	matches:   func(h Host, root string) bool { return h.cudaVersion(root) != "" },
	version:   Host.cudaVersion,
	// An uninstalled toolkit often leaves its directory behind.
	isUsable:       func(h Host, root string) bool { return len(h.Files.Glob(root, "bin/nvcc", "include", "targets")) > 0 },
	bundleVariable: "NVHPC_ROOT",
	bundlePattern:  "cuda/*.*",
	rootsFromPath:  toolkitsOnPath,
}

// toolkitsOnPath returns the root of the toolkit of each nvcc on the host's PATH.
func toolkitsOnPath(ctx context.Context, h Host) []string {
	var roots []string
	for _, dir := range filepath.SplitList(h.Getenv("PATH")) {
		if nvcc := h.Files.LookPath(dir, "nvcc"); nvcc != "" {
			roots = append(roots, h.toolkitOf(ctx, nvcc))
		}
	}
	return roots
}

// toolkitOf returns the root of the toolkit of an nvcc, which may be a wrapper that lies elsewhere.
func (h Host) toolkitOf(ctx context.Context, nvcc string) string {
	if root := filepath.Dir(filepath.Dir(nvcc)); h.cudaVersion(root) != "" {
		return root
	}
	if top := firstGroup(`(?m)^#\$ TOP=(/.*)$`, h.Run(ctx, nvcc, "-v", "no-such-input")); top != "" {
		return filepath.Clean(top)
	}
	return ""
}

// cudaVersion reads the version from the toolkit's files. It does not ask nvcc, whose third number is not the patch level.
func (h Host) cudaVersion(root string) string {
	if root == "" {
		return ""
	}
	var manifest struct{ CUDA struct{ Version string } }
	_ = json.Unmarshal([]byte(h.read(filepath.Join(root, "version.json"))), &manifest) // The next source stands in.
	if version := cmp.Or(manifest.CUDA.Version, h.versionIn(root, `CUDA Version `+dottedNumber, "version.txt")); version != "" {
		return version
	}
	number, err := strconv.Atoi(h.versionIn(root, `(?m)^\s*#\s*define\s+CUDA_VERSION\s+(\d+)`, "include/cuda.h", "targets/*/include/cuda.h"))
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d", number/1000, number%1000/10)
}
