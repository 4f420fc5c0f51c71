package trace

import (
	"slices"
	"testing"
)

// sample returns the trace of a step whose make compiles one file.
func sample() *Trace {
	return &Trace{
		Files: []File{{Path: "src/main.c"}, {Path: "build/main.o"}, {Path: "/dev/null"}, {Path: Build}},
		Commands: []Command{
			{Role: Step},
			{Role: Make, Invocation: Invocation{Argv: []string{"make"}}},
			{Role: Recipe, Parent: 1, Target: "build/main.o", Accesses: []Access{
				{File: 0, How: Read}, {File: 1, How: Look | Write}, {File: 2, How: Write}, {File: 3, How: Write},
			}},
			{Role: Recipe, Parent: 1, Accesses: []Access{{File: 1, How: Read}}},
		},
	}
}

func TestCheckRefusesWhatNoTracerWrites(t *testing.T) {
	if err := sample().Check(); err != nil {
		t.Fatalf("a good trace: %v", err)
	}
	for name, damage := range map[string]func(*Trace){
		"no commands":              func(tr *Trace) { tr.Commands = nil },
		"no step":                  func(tr *Trace) { tr.Commands[0].Role = Recipe },
		"a second step":            func(tr *Trace) { tr.Commands[2].Role = Step },
		"a negative parent":        func(tr *Trace) { tr.Commands[2].Parent = -1 },
		"its own parent":           func(tr *Trace) { tr.Commands[2].Parent = 2 },
		"a later parent":           func(tr *Trace) { tr.Commands[1].Parent = 2 },
		"a make with no arguments": func(tr *Trace) { tr.Commands[1].Invocation.Argv = nil },
		"a git with no arguments":  func(tr *Trace) { tr.Commands[2].Role = GitCall },
		"a negative file":          func(tr *Trace) { tr.Commands[2].Accesses[0].File = -1 },
		"a file past the end":      func(tr *Trace) { tr.Commands[2].Accesses[0].File = int32(len(tr.Files)) },
	} {
		tr := sample()
		damage(tr)
		if tr.Check() == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

// The agent removes stale outputs by these paths, so a relative one must stay within what steps can write.
func TestCheckRefusesPathsThatLeaveTheJobsDirectories(t *testing.T) {
	for _, path := range []string{".", "..", "../other/src/a.c", "src/../manifest", "manifest", "srcs/a.c", "src//a.c", "src/", "/usr/../etc"} {
		asFile, asTarget := sample(), sample()
		asFile.Files[0].Path, asTarget.Commands[2].Target = path, path
		if fileErr, targetErr := asFile.Check(), asTarget.Check(); fileErr == nil || targetErr == nil {
			t.Errorf("%q: got %v as a file, and %v as a target", path, fileErr, targetErr)
		}
	}
}

func TestWrittenListsOnlyOutputsInTheWorkspace(t *testing.T) {
	if got := sample().Written(); !slices.Equal(got, []string{"build/main.o"}) {
		t.Errorf("got %q", got)
	}
}
