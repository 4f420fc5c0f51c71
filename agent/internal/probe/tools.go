package probe

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// toolNames are the programs whose versions a node reports.
var toolNames = slices.Concat(
	[]string{"cc", "gcc", "g++", "gfortran", "clang", "clang++", "flang", "nvcc", "nvc", "nvc++", "nvfortran", "xlc", "xlf", "icx", "icpx", "ifx", "icc", "ifort", "ld"},
	buildsystem.Tools(),
	[]string{"git", "ccache", "flex", "bison", "python3"},
)

// versionedCompiler matches the further compilers that distributions install beside the default one.
var versionedCompiler = regexp.MustCompile(`^(gcc|g\+\+|gfortran|clang)-\d+$`)

// toolsetCompilers are Red Hat's further compilers, which are on no PATH.
const toolsetCompilers = "opt/rh/gcc-toolset-*/root/usr/bin/gcc"

func (h Host) tools(ctx context.Context) []*kilnv1.Tool {
	var tools []*kilnv1.Tool
	for _, name := range slices.Concat(toolNames, h.versionedCompilers()) {
		if path := h.Files.LookPath(h.Getenv("PATH"), name); path != "" {
			tools = append(tools, &kilnv1.Tool{Name: name, Path: path})
		}
	}
	for _, path := range h.Files.Glob("/", toolsetCompilers) {
		tools = append(tools, &kilnv1.Tool{Name: firstGroup(`/(gcc-toolset-[^/]*)/root/`, path), Path: path})
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, tool := range tools {
		group.Go(func() error { tool.Version = h.toolVersion(ctx, tool); return nil })
	}
	_ = group.Wait()
	return tools
}

func (h Host) versionedCompilers() []string {
	var names []string
	for _, dir := range filepath.SplitList(h.Getenv("PATH")) {
		for _, entry := range h.Files.List(dir) {
			if versionedCompiler.MatchString(entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var inParentheses = regexp.MustCompile(`\([^)]*\)`)

func (h Host) toolVersion(ctx context.Context, tool *kilnv1.Tool) string {
	flag := "--version"
	if tool.GetName() == "xlc" || tool.GetName() == "xlf" {
		flag = "-qversion"
	}
	// What stands in parentheses is the distribution's version of its package.
	said := inParentheses.ReplaceAllString(h.Run(ctx, tool.GetPath(), flag), "")
	return cmp.Or(firstGroup(`\bV(\d+(?:\.\d+)+)`, said), firstGroup(`(?:^|\s)(\d+(?:\.\d+)+)`, said), firstGroup(`\bv(\d+(?:\.\d+)+)`, said))
}

// programOutput runs a program and returns what it prints, whether or not it succeeds.
func programOutput(ctx context.Context, argv ...string) string {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "LC_ALL=C"), time.Second
	out, _ := cmd.CombinedOutput()
	return string(out)
}
