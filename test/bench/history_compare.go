//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/disk"
)

// cleanComparer compares warm builds with clean ones. Each clean build has a new farm, so it can neither reuse anything nor disturb
// the warm workspace. Its agent does not trace, and so has no ccache: a bug in either cannot affect both sides.
type cleanComparer struct {
	*lab
	compared int
	took     time.Duration
	// differences has one entry for each commit that differs.
	differences []string
}

// compare builds from nothing with the arguments of a warm build, and describes the result.
func (r *cleanComparer) compare(ctx context.Context, commit string, warmFarm *farm, warm build, args []string) (_ string, err error) {
	f, err := r.startFarm(ctx, "--tracing", "off")
	if err != nil {
		return "", err
	}
	defer func() {
		f.stop()
		err = errors.Join(err, disk.RemoveAll(f.dir))
	}()
	clean, err := f.buildToVerdict(ctx, f.client(), args...)
	if err != nil {
		return "", err
	}
	warmFiles, warmErr := r.installedBy(ctx, warmFarm, warm)
	cleanFiles, cleanErr := r.installedBy(ctx, f, clean)
	if err := errors.Join(warmErr, cleanErr); err != nil {
		return "", err
	}
	r.compared++
	r.took += clean.took
	finding := fmt.Sprintf("the same verdict and %d equal files", len(cleanFiles))
	if difference := describeDifference(warm.verdict(), clean.verdict(), warmFiles, cleanFiles); difference != "" {
		finding = difference
		r.differences = append(r.differences, fmt.Sprintf("%.10s: %s", commit, difference))
	}
	return fmt.Sprintf("From nothing %s: %s.", format(clean.took), finding), nil
}

// installedBy returns the mode and the digest of each file that a build has installed.
func (r *cleanComparer) installedBy(ctx context.Context, f *farm, b build) (map[string]string, error) {
	files := map[string]string{}
	if !b.passed() {
		return files, nil
	}
	dir := filepath.Join(r.dir, "installed") // Always the same, since .la files name it.
	if err := f.download(ctx, b, dir); err != nil {
		return nil, err
	}
	return files, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		// Below the job's directory, env.sh and the artifacts are kiln's own additions.
		_, name, _ := strings.Cut(path[len(dir)+1:], "/")
		if name != "env.sh" && !strings.HasPrefix(name, "artifacts/") {
			files[name], err = fingerprint(path, entry)
		}
		return err
	})
}

func fingerprint(path string, entry fs.DirEntry) (string, error) {
	if entry.Type() == fs.ModeSymlink {
		return os.Readlink(path)
	}
	info, err := entry.Info()
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	return fmt.Sprintf("%s %x", info.Mode(), sha256.Sum256(content)), err
}

// describeDifference returns "" if there is no difference.
func describeDifference(warmVerdict, cleanVerdict string, warm, clean map[string]string) string {
	if warmVerdict != cleanVerdict {
		return fmt.Sprintf("warm it %s, and from nothing it %s", warmVerdict, cleanVerdict)
	}
	differing := maps.Clone(clean)
	maps.Copy(differing, warm)
	maps.DeleteFunc(differing, func(name, _ string) bool { return warm[name] == clean[name] })
	if len(differing) == 0 {
		return ""
	}
	return "these files differ: " + strings.Join(slices.Sorted(maps.Keys(differing)), " ")
}

func (r *cleanComparer) report() error {
	r.notef(rowHistory, "%d of %d warm builds gave the verdict and the installed bytes of a build from nothing. Those took %s in all.",
		r.compared-len(r.differences), r.compared, format(r.took))
	for _, difference := range r.differences {
		r.notef(rowHistory, "%s.", difference)
	}
	if len(r.differences) > 0 {
		return fmt.Errorf("%d warm builds differ from a build from nothing", len(r.differences))
	}
	return nil
}
