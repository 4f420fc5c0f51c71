//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kiln/kiln/internal/disk"
)

// writeCheckout makes a git repository of files, which are texts by their paths.
func writeCheckout(ctx context.Context, dir string, files map[string]string) error {
	for path, text := range files {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return err
		}
	}
	return commitAll(ctx, dir)
}

// copyCheckout makes a git repository of a copy of a source tree.
func copyCheckout(ctx context.Context, dir, source string) error {
	if !disk.IsDir(source) {
		return fmt.Errorf("the source tree %q is no directory; `make bench` fetches one", source)
	}
	if _, err := (shell{}).run(ctx, "rsync", "-a", "--chmod=u+w", "--exclude=.git", source+"/", dir); err != nil {
		return err
	}
	return commitAll(ctx, dir)
}

func commitAll(ctx context.Context, dir string) error {
	_, err := shell{dir: dir}.run(ctx, "sh", "-ec", "git init -q; git add -A -f")
	if err == nil {
		_, err = git(ctx, dir, "commit", "-q", "-m", "Import")
	}
	return err
}

// git returns what a git command prints, without the last newline.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	// Without gc.auto=0, a large commit leaves a repack running beside the measurements.
	settings := []string{"git", "-c", "user.name=dev", "-c", "user.email=dev@example.com", "-c", "gc.auto=0", "-c", "commit.gpgsign=false"}
	stdout, err := shell{dir: dir}.run(ctx, append(settings, args...)...)
	return strings.TrimSpace(string(stdout)), err
}

// edit appends a function to a C file, and returns its name, which no cache has seen.
// The name is in a string too, so that a stripped library still shows it.
func edit(path string) (mark string, err error) {
	mark = "edit_" + rand.Text()
	return mark, appendTo(path, fmt.Sprintf("const char *%s(void); __attribute__((used)) const char *%[1]s(void) { return %[1]q; }\n", mark))
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// shownFile is the one that the step of manyFiles prints.
const shownFile = "d0/e0/f0.c"

// manyFiles is a project of distinct files of about 2 KB, ten to a directory, with one step.
func manyFiles(count int) map[string]string {
	files := map[string]string{"Makefile": "all:\n\t@cat " + shownFile + "\n", "kiln.yaml": "system: make\nsteps: [make]\n"}
	for n := range count {
		dir := n % (count / 10)
		files[fmt.Sprintf("d%d/e%d/f%d.c", dir%(count/200), dir, n)] = strings.Repeat(fmt.Sprintf("int f%d;\n", n), 200)
	}
	return files
}

// oneStep is a recipe that runs one command.
func oneStep(name, command string) string {
	return fmt.Sprintf("system: make\nsteps: [%s]\ncommands: {%[1]s: %q}\n", name, command)
}
