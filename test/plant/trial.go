package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A fault is an edit that may break a build.
type fault struct {
	// texts has the new content of each file that it changes. It is nil for a file that is removed.
	texts map[string]*string
	// answers are the planted file, and the flag or the name that was taken away. A finding must name one of them.
	answers []string
}

func (f fault) isNamedIn(text string) bool {
	return slices.ContainsFunc(f.answers, func(answer string) bool { return strings.Contains(text, answer) })
}

// finding has what kiln's JSON says of one.
type finding struct {
	Kind, Severity, File, Summary, Remedy string
	Leads, Changes                        []string
}

// trial is a fault that has broken a build, with the first finding.
type trial struct {
	kind    string
	fault   fault
	finding finding
}

type score string

const (
	named score = "named"
	// general is for a remedy that claims no evidence.
	general score = "general"
	// astray is for a remedy that claims evidence, and points elsewhere. It may mislead.
	astray score = "astray"
)

// score leaves the changes since the last pass aside, since the planted file is always the only one among those.
func (t trial) score() score {
	switch f := t.finding; {
	case len(f.Leads) > 0 && !t.fault.isNamedIn(f.Remedy):
		return astray
	case t.fault.isNamedIn(f.File + " " + f.Summary + " " + f.Remedy):
		return named
	}
	return general
}

func (t trial) print(out io.Writer) {
	f := t.finding
	fmt.Fprintf(out, "%s: %s: %s\n    [%s] %s: %s\n    %s\n", t.score(), t.kind, strings.Join(t.fault.answers, ", "), f.Kind, f.File, f.Summary, f.Remedy)
}
