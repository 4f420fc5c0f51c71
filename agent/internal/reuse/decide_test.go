package reuse

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

var tree1 = files{"a.c": "a", "b.c": "b", "shared.h": "h", "gen.in": "g", "flag": "1", "Makefile": "m", "conf/": "one", "unused": "u"}

var program = []string{"make: <Makefile", "a.o: <a.c ?first/shared.h <shared.h >a.o", "b.o: <b.c ?flag >b.o", "app: <a.o <b.o >app"}

func TestWhatAChangeMakesStale(t *testing.T) {
	for _, c := range []struct {
		name          string
		build         []string
		change        files
		stale, reason string
	}{
		{"nothing", program, nil, "", ""},
		{"a file that nobody touched", program, files{"unused": "2", "new": "n"}, "", ""},
		{"a source", program, files{"b.c": "2"}, "app b.o", "cc: b.c changed"},
		{"a header that no rule names", program, files{"shared.h": "2"}, "a.o app", "cc: shared.h changed"},
		{"a header that was missed", program, files{"first/shared.h": "2"}, "a.o app", "cc: first/shared.h is new"},
		{"two files", program, files{"a.c": gone, "b.c": "2"}, "a.o app b.o", "cc: a.c is gone, and 1 more"},
		{"the content of a file that was only tested for", program, files{"flag": "22"}, "", ""},
		{"such a file becoming empty", program, files{"flag": ""}, "app b.o", "cc: flag changed"},
		{"a makefile, until make has been asked", program, files{"Makefile": "2"}, "", "cc: Makefile changed"},
		{"a name in a listed directory", []string{"all.conf: *conf >all.conf"}, files{"conf/": "two"}, "all.conf", "cc: the names in conf changed"},
		{"the source of a side output", []string{"stamp: <gen.in >gen.h >stamp", "a.o: <a.c <gen.h >a.o", "b.o: <b.c >b.o"},
			files{"gen.in": "2"}, "a.o stamp", "cc: gen.in changed"},
		{"one of two that add to a file", []string{"one: <a.c >>lib.a >one", "two: <b.c >>lib.a >two"}, files{"b.c": "2"}, "one two", "cc: b.c changed"},
		{"a command that missed what a later one makes", []string{"a.o: <a.c ?gen.h >a.o", "gen.h: <gen.in >gen.h"},
			files{"a.c": "2"}, "a.o gen.h", "cc: a.c changed"},
		{"the later one of those", []string{"a.o: <a.c ?gen.h >a.o", "gen.h: <gen.in >gen.h"}, files{"gen.in": "2"}, "gen.h", "cc: gen.in changed"},
		{"a command that lists what a later one adds to", []string{"list: <a.c *conf >list", "x: >conf/x >x"}, files{"a.c": "2"}, "list x", "cc: a.c changed"},
		{"the same, where they run side by side", []string{"list: <a.c *conf >list", "&x: >conf/x >x"}, files{"a.c": "2"}, "list", "cc: a.c changed"},
		{"the first to create a shared directory", []string{"a.o: <a.c >obj/ >obj/a.o", "b.o: <b.c ?obj >obj/b.o"}, files{"a.c": "2"}, "a.o", "cc: a.c changed"},
		{"a directory that is the target", []string{"obj: <a.c >obj/", "b.o: <b.c >obj/b.o"}, files{"a.c": "2"}, "b.o obj", "cc: a.c changed"},
		{"nothing, after a failure", []string{"a.o: <a.c >a.o", "html!: <b.c >html/"}, nil, "html", "the last build did not get through it"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, world := recordOf(tree1, c.build...), tree1.with(c.change)
			if got := WhyRun(r, Changes{Paths: Compare(r, world)}); got != c.reason {
				t.Errorf("the reason is %q, want %q", got, c.reason)
			}
			if got := r.undo(world); got != c.stale {
				t.Errorf("stale are %q, want %q", got, c.stale)
			}
		})
	}
}

func TestUndoKeepsADirectoryOnlyForOtherOutputs(t *testing.T) {
	build := []string{"a.o: <a.c >obj/ >obj/a.o", "b.o: <b.c ?obj >obj/b.o"}
	for want, change := range map[string]files{"src/obj src/obj/b.o": {"a.c": "2"}, "": {"a.c": "2", "b.c": "2"}} {
		r := recordOf(tree1, build...)
		r.undo(tree1.with(change))
		if got := strings.Join(slices.Sorted(maps.Keys(r.Outputs)), " "); got != want || r.IsEmpty() != (want == "") {
			t.Errorf("after %v the outputs are %q, want %q", change, got, want)
		}
	}
}

func TestAChangedMakefileKeepsTheRecipesThatMakeStillWants(t *testing.T) {
	world := tree1.with(files{"Makefile": "2"})
	r := recordOf(tree1, program...)
	r.undo(world)
	if questions := r.Questions(); len(questions) != 1 || !questions[0].Hide["src/a.o"] {
		t.Fatalf("the questions are %v", questions)
	}
	r.answer("a.o:", "app: a.o")
	if got := r.undo(world); got != "app b.o" || len(r.Questions()) > 0 {
		t.Errorf("stale are %q", got)
	}
	r.Merge(runOf(world, r.Outputs, "app: <a.o >app"))
	if reason, _ := r.WhyUnreliable(); reason != "" || r.WhyRunAgain() != "" || len(r.Outputs) != 2 {
		t.Errorf("distrust %q, unsettled %q, outputs %v", reason, r.WhyRunAgain(), r.Outputs)
	}
}

func TestWhatAWarmRunShows(t *testing.T) {
	const header = "gen.h: <gen.in >gen.h"
	for _, c := range []struct {
		name        string
		clean, warm []string
		// rules are make's answer, if it is asked.
		rules               []string
		unsettled, distrust string
	}{
		{name: "an ordinary edit", clean: program, warm: []string{"a.o: <a.c >a.o", "app: <a.o <b.o >app"}},
		{name: "a new use of a header that a clean build makes earlier", clean: []string{header, "a.o: <a.c >a.o"}, warm: []string{"a.o: <a.c <gen.h >a.o"}},
		{name: "one that it makes later", clean: []string{"a.o: <a.c >a.o", header}, warm: []string{"a.o: <a.c <gen.h >a.o"},
			rules: []string{"a.o:", "gen.h:"}, distrust: "a.o uses gen.h"},
		{name: "one that it makes at the same time", clean: []string{header, "&a.o: <a.c >a.o"}, warm: []string{"a.o: <a.c <gen.h >a.o"},
			rules: []string{"a.o:", "gen.h:"}, distrust: "a.o uses gen.h"},
		{name: "a new recipe that the rules put after what it reads", clean: []string{header, "a.o: <a.c >a.o"}, warm: []string{"a.o: <a.c >a.o", "c.o: <gen.h >c.o"},
			rules: []string{"a.o:", "gen.h:", "c.o: headers", "headers: gen.h"}},
		{name: "one that they do not", clean: []string{header, "a.o: <a.c >a.o"}, warm: []string{"a.o: <a.c >a.o", "c.o: <gen.h >c.o"},
			rules: []string{"a.o:", "gen.h:", "c.o:"}, distrust: "c.o uses gen.h"},
		{name: "a new recipe that a clean build lacks", clean: []string{header, "a.o: <a.c >a.o"}, warm: []string{"a.o: <a.c >a.o", "c.o: >c.o"},
			rules: []string{"a.o:", "gen.h:"}, unsettled: "make no longer makes c.o"},
		{name: "an output that does not come back", clean: program, warm: []string{"a.o: <a.c >a.o"}, distrust: "make did not make app again"},
		{name: "a side output that is no longer made", clean: []string{"a.o: <a.c >a.mod >a.o", header}, warm: []string{"a.o: <a.c >a.o"}},
		{name: "a new output that a kept command missed", clean: []string{"a.o: <a.c >a.o", "b.o: ?a.mod >b.o"}, warm: []string{"a.o: <a.c >a.mod >a.o"},
			unsettled: "b.o depends on a.mod"},
		{name: "a new name that a kept command would list", clean: []string{"a.o: <a.c >a.o", "list: *conf >list"}, warm: []string{"a.o: <a.c >conf/x >a.o"},
			unsettled: "list depends on the names in conf"},
		{name: "a phony recipe that makes the same again", clean: []string{"a.o: <a.c >a.o", "all: >version"}, warm: []string{"a.o: <a.c >a.o", "all: >version"}},
		{name: "one that adds to its file", clean: []string{"a.o: <a.c >a.o", "all: >>log"}, warm: []string{"a.o: <a.c >a.o", "all: >>log"},
			unsettled: "all was made over its own earlier outputs"},
		{name: "a phony recipe that is no longer reached", clean: []string{"a.o: <a.c >a.o", "all: >version"}, warm: []string{"a.o: <a.c >a.o"},
			unsettled: "the build no longer gets to all"},
		{name: "a failure", clean: program, warm: []string{"a.o!: <a.c"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, world := recordOf(tree1, c.clean...), tree1.with(files{"a.c": "2"})
			r.undo(world)
			r.Merge(runOf(world, r.Outputs, c.warm...))
			distrust, open := r.WhyUnreliable()
			if asks := open != nil && r.WhyRunAgain() == "" || len(r.Questions()) > 0; asks != (c.rules != nil) {
				t.Fatalf("make is asked: %v", asks)
			} else if asks {
				r.answer(c.rules...)
				distrust, _ = r.WhyUnreliable()
			}
			if got := r.WhyRunAgain(); !strings.HasPrefix(got, c.unsettled) || (got == "") != (c.unsettled == "") {
				t.Errorf("unsettled is %q, want %q", got, c.unsettled)
			}
			if c.unsettled == "" && (!strings.HasPrefix(distrust, c.distrust) || (distrust == "") != (c.distrust == "")) {
				t.Errorf("distrust is %q, want %q", distrust, c.distrust)
			}
		})
	}
}

func TestARecipeThatCannotRunTwiceIsUndoneFromThenOn(t *testing.T) {
	r := recordOf(tree1, "a.o: <a.c >a.o", "b.o: >b.o", "all: >>log")
	for _, edit := range []struct{ text, stale, unsettled string }{{"2", "a.o", "all was made over its own earlier outputs"}, {"3", "a.o all", ""}, {"4", "a.o all", ""}} {
		world := tree1.with(files{"a.c": edit.text})
		if got := r.undo(world); got != edit.stale {
			t.Errorf("edit %s: stale are %q, want %q", edit.text, got, edit.stale)
		}
		if r.Merge(runOf(world, r.Outputs, "a.o: <a.c >a.o", "all: >>log")); r.WhyRunAgain() != edit.unsettled {
			t.Errorf("edit %s: unsettled is %q", edit.text, r.WhyRunAgain())
		}
	}
}
