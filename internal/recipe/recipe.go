// Package recipe reads kiln.yaml, and expands it into jobs.
package recipe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"
)

// FileName is where a tree keeps its recipe.
const FileName = "kiln.yaml"

// FileNames are all the names that a tree's recipe may have.
var FileNames = []string{FileName, "kiln.yml"}

// The limits of a coordinator, unless it is set otherwise.
const (
	DefaultMaxBytes = 1 << 20
	DefaultMaxJobs  = 256
)

// DefaultTimeout frees the slot of a job that hangs, and whose recipe sets no limit.
const DefaultTimeout = 12 * time.Hour

// Error is a fault in a recipe, or in the options that go with it.
type Error struct {
	File  string
	Line  int // 0 when no one line is at fault
	Cause string
}

func (e *Error) Error() string {
	switch {
	case e.Line > 0:
		return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
	case e.File != "":
		return e.File + ": " + e.Cause
	}
	return e.Cause
}

// Recipe is a valid kiln.yaml. The zero Recipe has the default for every key.
type Recipe struct {
	// Name is empty when the recipe leaves it to the tree.
	Name string

	file    string
	top     []pair
	targets []target
	runs    []run
	// listed holds every name that any `steps` has.
	listed map[string]bool
	// used holds every name that any `uses` has.
	used map[string]bool
}

// A target keeps its keys as YAML, and they are read again over the top level's when it is
// chosen. So a recipe's cost follows its size, however many targets it has.
type target struct {
	name string
	keys []pair
}

// CheckSize refuses a recipe of more than limit bytes.
func CheckSize(file string, size, limit int64) error {
	if size > limit {
		return &Error{File: file, Cause: fmt.Sprintf(
			"the recipe is past the limit of %s, counted with its aliases expanded; move long text into scripts in the tree", humanize.IBytes(uint64(limit)))}
	}
	return nil
}

// Parse reads and checks a recipe. file is its name in error messages.
func Parse(file string, text []byte, maxBytes int64) (*Recipe, error) {
	if err := CheckSize(file, int64(len(text)), maxBytes); err != nil {
		return nil, err
	}
	r := &Recipe{file: file, listed: map[string]bool{}, used: map[string]bool{}}
	document, err := load(CleanPasted(text))
	if err != nil {
		return nil, inFile(file, err)
	}
	if err := CheckSize(file, expandedSize(document, maxBytes, map[*yaml.Node]int64{}), maxBytes); err != nil {
		return nil, err
	}
	if err := r.read(document); err != nil {
		return nil, inFile(file, err)
	}
	return r, nil
}

// topKeys are those that a target cannot have.
var topKeys = []string{"name", "targets", "runs"}

func (r *Recipe) read(document *yaml.Node) error {
	pairs, err := mapping(document, "a recipe")
	if err != nil {
		return err
	}
	var runs *pair
	for _, p := range pairs {
		switch p.key.Value {
		case "name":
			r.Name, err = checkedScalar(p, CheckName)
		case "targets":
			err = r.readTargets(p)
		case "runs":
			runs = &p
		default:
			r.top = append(r.top, p)
		}
		if err != nil {
			return err
		}
	}
	if err := r.check(r.top, topKeys...); err != nil || runs == nil {
		return err
	}
	return r.readRuns(*runs)
}

func (r *Recipe) readTargets(targets pair) error {
	pairs, err := mapping(targets.value, "targets")
	if err != nil {
		return err
	}
	for _, p := range pairs {
		if strings.HasPrefix(p.key.Value, ".") && p.value.Anchor != "" {
			continue
		}
		if err := CheckName(p.key.Value); err != nil {
			return at(p.key, "target %v", err)
		}
		keys, err := mapping(p.value, "target "+p.key.Value)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(keys, func(p pair) bool { return slices.Contains(topKeys, p.key.Value) }); i >= 0 {
			return at(keys[i].key, "%q belongs at the top level, not in a target", keys[i].key.Value)
		}
		if err := r.check(keys); err != nil {
			return err
		}
		r.targets = append(r.targets, target{p.key.Value, keys})
	}
	return nil
}

// check finds the faults that one level of keys has by itself.
func (r *Recipe) check(keys []pair, alsoValid ...string) error {
	s := newSettings()
	err := s.apply(keys, alsoValid...)
	for _, step := range s.steps {
		r.listed[step.Value] = true
	}
	for name := range s.uses {
		r.used[name] = true
	}
	return err
}

// Targets returns the names of the targets, in their order.
func (r *Recipe) Targets() []string {
	names := make([]string, len(r.targets))
	for i, t := range r.targets {
		names[i] = t.name
	}
	return names
}
