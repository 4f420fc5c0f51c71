package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
)

// tree is a copy of a checkout, which builds without a fault.
type tree struct {
	kiln, scratch, dir string
	// texts has its recipe, sources, headers and build files.
	texts map[string]string
	// compiled has the sources that its build compiles.
	compiled []string
}

// build has what kiln's JSON says of one.
type build struct {
	ID    json.Number
	State string
	Jobs  []struct{ Findings []finding }
}

func openTree(ctx context.Context, checkout, kiln string) (*tree, error) {
	scratch, err := os.MkdirTemp("", "kiln-plant-")
	if err != nil {
		return nil, err
	}
	t := &tree{kiln: kiln, scratch: scratch, dir: filepath.Join(scratch, filepath.Base(checkout)), texts: map[string]string{}}
	if err := t.fill(ctx, checkout); err != nil {
		t.remove()
		return nil, err
	}
	return t, nil
}

func (t *tree) remove() { _ = os.RemoveAll(t.scratch) }

func (t *tree) fill(ctx context.Context, checkout string) error {
	if output, err := exec.CommandContext(ctx, "cp", "-a", checkout, t.dir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	listing, err := exec.CommandContext(ctx, "git", "-C", t.dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		return fmt.Errorf("git ls-files: %w", err)
	}
	for name := range strings.SplitSeq(string(listing), "\x00") {
		if text, err := os.ReadFile(t.dir + "/" + name); err == nil && (name == recipe.FileName || isBuildFile(name) || isC(name) || isFortran(name) || path.Ext(name) == ".h") {
			t.texts[name] = string(text)
		}
	}
	first, err := t.build(ctx)
	if err != nil || first.State != "passed" {
		return errors.Join(err, fmt.Errorf("build %s, which has no fault, has not passed", first.ID))
	}
	t.findCompiled(ctx, first)
	return nil
}

// findCompiled takes a Fortran source as compiled if a build file names it, since it has no compile command.
func (t *tree) findCompiled(ctx context.Context, b build) {
	_ = exec.CommandContext(ctx, t.kiln, "get", b.ID.String(), "--compile-commands", "--tree", t.dir, "-o", t.scratch).Run()
	commands, _ := os.ReadFile(t.scratch + "/compile_commands.json")
	for _, name := range t.files(func(name string) bool { return isC(name) || isFortran(name) }) {
		isListed := func(file string) bool { return strings.Contains(t.texts[file], path.Base(name)) }
		if strings.Contains(string(commands), `"file": "`+t.dir+"/"+name+`"`) || isFortran(name) && slices.ContainsFunc(t.files(isBuildFile), isListed) {
			t.compiled = append(t.compiled, name)
		}
	}
}

func (t *tree) files(wanted func(name string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.texts)), func(name string) bool { return !wanted(name) })
}

func (t *tree) build(ctx context.Context) (b build, _ error) {
	output, err := exec.CommandContext(ctx, t.kiln, "build", t.dir, "--json").Output()
	if json.Unmarshal(output, &b) != nil || b.State != "passed" && b.State != "failed" {
		return b, fmt.Errorf("kiln build gave no verdict: %w", err)
	}
	return b, nil
}

// buildWith returns the first error that a fault causes, or nil. It leaves the tree as it was.
func (t *tree) buildWith(ctx context.Context, f fault) (*finding, error) {
	original := map[string]*string{}
	for name := range f.texts {
		if original[name] = nil; t.texts[name] != "" {
			original[name] = new(t.texts[name])
		}
	}
	if err := t.write(f.texts); err != nil {
		return nil, err
	}
	b, err := t.build(ctx)
	if err = errors.Join(err, t.write(original)); err != nil || b.State == "passed" {
		return nil, err
	}
	return &b.Jobs[0].Findings[0], nil
}

func (t *tree) write(texts map[string]*string) (err error) {
	for name, text := range texts {
		if file := t.dir + "/" + name; text == nil {
			err = errors.Join(err, os.Remove(file))
		} else {
			err = errors.Join(err, os.MkdirAll(path.Dir(file), 0o777), os.WriteFile(file, []byte(*text), 0o666))
		}
	}
	return err
}

func isC(name string) bool       { return path.Ext(name) == ".c" }
func isFortran(name string) bool { return strings.EqualFold(path.Ext(name), ".f90") }

func isBuildFile(name string) bool {
	return slices.Contains([]string{"Makefile.am", "Makefile.include", "CMakeLists.txt"}, path.Base(name))
}
