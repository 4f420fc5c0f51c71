package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// warm-up TREE FLAGS... commits a tree and builds it, which must pass. To keep the scripts short, the tree
// first gets those files of testdata/projects/word that it lacks: an app.c that prints WORD, and an install.mk.
func warmUp(ts *testscript.TestScript, _ bool, args []string) {
	tree := ts.MkAbs(args[0])
	files := readTree(ts, filepath.Join(ts.Getenv("PROJECTS"), "word"))
	maps.Copy(files, readTree(ts, tree))
	writeTree(ts, tree, files)
	commit(ts, false, args)
	ts.Check(ts.Exec("kiln", append([]string{"build"}, args...)...))
}

// same-as-clean TREE PATTERN FLAGS... builds a tree, which must give the outcome of a clean build.
// Another user makes that one, so the workspace stays warm for the next case.
//
// PATTERN shows that the case tests what it is meant to. It must match the description of the clean build.
// Afterwards stdout is the warm build as JSON, and stderr is its log.
func sameAsClean(ts *testscript.TestScript, _ bool, args []string) {
	tree, pattern, flags := args[0], regexp.MustCompile("(?m)"+args[1]), args[2:]
	l := labOf(ts)
	if l.referee == (user{}) {
		l.referee = newUser(ts, "referee")
	}
	warm := user{ts.Getenv("KILN_TOKEN")}.build(ts, tree, flags...)
	clean := l.referee.build(ts, tree, append([]string{"--clean"}, flags...)...)
	if text := describe(ts, clean.outcome); !pattern.MatchString(text) {
		ts.Fatalf("the case is wrong, since a clean build gives:\n%s\nIts log:\n%s", text, clean.log(ts))
	}
	if difference := warm.differenceFrom(ts, clean.outcome); difference != "" {
		ts.Fatalf("%s", difference)
	}
	_, _ = ts.Stdout().Write(warm.printed)
	_, _ = ts.Stderr().Write(warm.log(ts))
}

// describe has a line with the verdict and the warnings of the last build, and one for each installed file:
// what it prints if it is in bin, and what it holds if it is in share.
func describe(ts *testscript.TestScript, last outcome) string {
	lines := []string{fmt.Sprintf("%s, %d warnings", last.Verdict, last.Warnings)}
	for _, name := range slices.Sorted(maps.Keys(last.Installed)) {
		path, text := ts.MkAbs(filepath.Join(installedDir, name)), ""
		if strings.HasPrefix(name, "bin/") {
			printed, err := command(ts, path).Output()
			ts.Check(err)
			text = string(printed)
		} else if strings.HasPrefix(name, "share/") {
			text = ts.ReadFile(path)
		}
		lines = append(lines, name+": "+strings.Join(strings.Fields(text), " "))
	}
	return strings.Join(lines, "\n")
}
