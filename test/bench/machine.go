//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	cpuModel      = regexp.MustCompile(`(?m)^(?:model name|cpu)\s*: (.+)$`)
	versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)
)

// describeMachine names the hardware, and the version of each tool that is installed.
func describeMachine(ctx context.Context, o options) string {
	model := runtime.GOARCH
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	if match := cpuModel.FindSubmatch(cpus); match != nil {
		model = string(match[1])
	}
	var system unix.Sysinfo_t
	_ = unix.Sysinfo(&system) // It fails only for a bad pointer.
	memory := byteCount(system.Totalram) * byteCount(system.Unit)
	fileSystem, _ := shell{}.run(ctx, "findmnt", "-nfo", "FSTYPE", "-T", o.scratch)
	kernel, _ := shell{}.run(ctx, "uname", "-sr")
	kiln, _ := shell{}.run(ctx, o.binary, "--version")
	versions := []string{string(kiln), runtime.Version()}
	for _, tool := range []string{"gcc", "make", "autoconf", "ccache", "bwrap", "git", "rsync", "buildbot"} {
		if said, err := (shell{}).run(ctx, tool, "--version"); err == nil {
			versions = append(versions, tool+" "+string(versionNumber.Find(said)))
		}
	}
	text := fmt.Sprintf("%d cores of %s, %s of memory, %s, %s. %s. Medians of %d runs, or of %d for quick rows.",
		runtime.NumCPU(), model, format(memory), fileSystem, kernel, strings.Join(versions, ", "), o.runs, o.quickRuns())
	return strings.ReplaceAll(text, "\n", "")
}
