package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// The versioned names come first, so that a toolkit keeps its path when the link "cuda" moves on.
var cudaPatterns = []string{
	"usr/local/cuda-*.*", "usr/local/cuda-*", "usr/local/cuda", "opt/cuda-*", "opt/cuda", "usr/lib/cuda",
	"opt/nvidia/hpc_sdk/Linux_*/*/cuda/*.*",
}

func (h Host) cudaRoots() []string {
	roots := append(glob(h.Root, cudaPatterns...), h.fromEnvironment(cudaVariables...)...)
	for _, sdk := range h.fromEnvironment("NVHPC_ROOT") {
		roots = append(roots, glob(sdk, "cuda/*.*")...)
	}
	return roots
}

func (h Host) cudaToolkits(ctx context.Context) []*kilnv1.Sdk {
	roots := h.cudaRoots()
	for _, dir := range filepath.SplitList(h.Getenv("PATH")) {
		if nvcc := LookPath(dir, "nvcc"); nvcc != "" {
			roots = append(roots, toolkitOf(ctx, nvcc))
		}
	}
	var toolkits []*kilnv1.Sdk
	for _, root := range roots {
		// An uninstalled toolkit often leaves its directory behind.
		if version := cudaVersion(root); version != "" && len(glob(root, "bin/nvcc", "include", "targets")) > 0 {
			toolkits = append(toolkits, &kilnv1.Sdk{Name: "cuda", Version: version, Path: root})
		}
	}
	return Distinct(toolkits)
}

// toolkitOf returns the root of the toolkit of an nvcc, which may be a wrapper that lies elsewhere.
func toolkitOf(ctx context.Context, nvcc string) string {
	if root := filepath.Dir(filepath.Dir(nvcc)); cudaVersion(root) != "" {
		return root
	}
	if top := firstGroup(`(?m)^#\$ TOP=(/.*)$`, ask(ctx, nvcc, "-v", "no-such-input")); top != "" {
		return filepath.Clean(top)
	}
	return ""
}

// cudaVersion does not ask nvcc, whose third number is not the patch level.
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
