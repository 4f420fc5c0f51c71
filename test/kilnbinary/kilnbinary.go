// Package kilnbinary compiles the kiln that the end-to-end and chaos tests run.
package kilnbinary

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// Build compiles kiln into dir. Without the race detector, the binary is static, as a released one is.
func Build(ctx context.Context, dir string, race bool) error {
	build := exec.CommandContext(ctx, "go", "build", fmt.Sprint("-race=", race), "-o", filepath.Join(dir, "kiln"), "github.com/kiln/kiln/cli/kiln")
	if !race {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building kiln: %w\n%s", err, out)
	}
	return nil
}

// RaceEnabled reports whether the calling test was itself compiled with the race detector.
func RaceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
