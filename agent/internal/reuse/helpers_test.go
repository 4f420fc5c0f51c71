package reuse

import (
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// files is a world of paths in the tree, with their content. A path that ends in a slash is a directory.
type files map[string]string

func (f files) State(path string, _ trace.How) State {
	name := strings.TrimPrefix(path, "src/")
	if text, isFile := f[name]; isFile {
		return State{Kind: tree.File, Size: int64(len(text)), Digest: blob.Sum([]byte(text))}
	} else if names, isDir := f[name+"/"]; isDir {
		return State{Kind: tree.Directory, Digest: blob.Sum([]byte(names))}
	}
	return State{}
}

func (f files) with(changes files) files {
	changed := maps.Clone(f)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, text string) bool { return text == gone })
	return changed
}

const gone = "gone"

// runOf makes a run of make from lines like "a.o: <a.c ?first/a.h *dir >a.o", which read, look for, list and write.
// A target that starts with & runs beside the line before, and one that ends in ! fails. A line for "make" is make's own.
// Each output holds what its recipe has read. Those that end in a slash are directories, and ">>" adds to a file.
func runOf(world files, kept Outputs, lines ...string) Run {
	t := &trace.Trace{Commands: []trace.Command{{Role: trace.Step, Start: 1}, {Role: trace.Make, Name: "make", Start: 2}}}
	run := Run{Trace: t, Passed: true, Outputs: Outputs{}, Inputs: func(f trace.File, how trace.How) State { return world.State(f.Path, how) }}
	maps.Copy(run.Outputs, kept)
	now := trace.Time(10)
	for _, line := range lines {
		target, accesses, _ := strings.Cut(line, ":")
		if !strings.HasPrefix(target, "&") {
			now += 10
		}
		name := strings.Trim(target, "&!")
		c := trace.Command{Role: trace.Recipe, Parent: 1, Name: name, Target: "src/" + name, Digest: blob.Sum([]byte(name)),
			Start: now, End: now + 5, Failed: strings.HasSuffix(target, "!")}
		c.Lines = []blob.Digest{c.Digest}
		run.touch(&c, world, strings.Fields(accesses))
		if run.Passed = run.Passed && !c.Failed; name == "make" {
			t.Commands[1].Accesses = c.Accesses
		} else {
			t.Commands = append(t.Commands, c)
		}
	}
	for i := range 2 {
		t.Commands[i].End, t.Commands[i].Failed = now+10, !run.Passed
	}
	return run
}

func (run Run) touch(c *trace.Command, world files, words []string) {
	content := []byte(c.Name)
	for _, word := range words {
		path := "src/" + strings.Trim(word, "<>?*/")
		how := map[byte]trace.How{'<': trace.Read, '*': trace.List, '>': trace.Write}[word[0]] | trace.Look
		found, isOutput := run.Outputs[path]
		if !isOutput {
			found.State = world.State(path, how)
		}
		switch {
		case strings.HasSuffix(word, "/"):
			run.Outputs[path] = Output{State: State{Kind: tree.Directory}}
		case word[0] == '<', strings.HasPrefix(word, ">>"):
			content = append(content, found.Digest[:]...)
		}
		if word[0] == '>' && !strings.HasSuffix(word, "/") {
			run.Outputs[path] = Output{State: State{Kind: tree.File, Size: 1, Digest: blob.Sum(content)}}
		}
		file := slices.IndexFunc(run.Trace.Files, func(f trace.File) bool { return f.Path == path })
		if file < 0 {
			file, run.Trace.Files = len(run.Trace.Files), append(run.Trace.Files, trace.File{Path: path, Program: "cc"})
		}
		c.Accesses = append(c.Accesses, trace.Access{File: int32(file), How: how, First: c.Start})
	}
}

func recordOf(world files, lines ...string) *Record {
	r := &Record{}
	r.Start(runOf(world, nil, lines...))
	return r
}

// undo returns the names of the recipes that it has undone.
func (r *Record) undo(world files) string {
	changes := Changes{Paths: Compare(r, world)}
	d := Decide(r, changes)
	r.Undo(d, changes)
	var names []string
	for c := range d.Stale {
		if c.Role == trace.Recipe {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (r *Record) make() *Command { return r.Root.Children[0] }

// answer has make want the recipes of some rules, such as "app: a.o".
func (r *Record) answer(rules ...string) {
	answer := &Answer{Recipes: map[string][]blob.Digest{}, Prerequisites: map[string][]string{}}
	for _, rule := range rules {
		target, prerequisites, _ := strings.Cut(rule, ":")
		answer.Recipes[target], answer.Prerequisites[target] = []blob.Digest{blob.Sum([]byte(target))}, strings.Fields(prerequisites)
	}
	r.Answer(r.make(), answer)
}
