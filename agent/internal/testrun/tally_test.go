package testrun

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
)

func TestRoundsAreMerged(t *testing.T) {
	var tally Tally
	tally.Add([]Run{{Name: "twin", State: passed}, {Name: "twin", State: failed}, {Name: "late", State: passed, Output: "fine"}, {Name: "once", State: skipped, Output: "busy"}})
	tally.Add([]Run{{Name: "late", State: failed, Output: "first"}, {Name: "once", State: passed}})
	tally.Add([]Run{{Name: "late", State: failed, Output: "second"}})
	var got []string
	for _, r := range tally.Results() {
		got = append(got, fmt.Sprintf("%s %s %d/%d %s", r.GetName(), r.GetState().Word(), r.GetFailedRuns(), r.GetRuns(), r.GetOutput()))
	}
	if diff := cmp.Diff([]string{"twin #2 failed 1/1 ", "late flaky 2/3 first", "once passed 0/1 ", "twin passed 0/1 "}, got); diff != "" {
		t.Error(diff)
	}
}

func TestManyFailuresStayWithinTheBudget(t *testing.T) {
	var tally Tally
	runs, output := make([]Run, 5000), strings.Repeat("x", longestOutput)
	for i := range runs {
		runs[i] = Run{Name: fmt.Sprint(i), State: failed, Output: output}
	}
	tally.Add(runs)
	size := 0
	for _, result := range tally.Results() {
		size += proto.Size(result)
	}
	if size > outputBudget+1<<20 || Summarize(tally.Results()).GetFailed() != 5000 {
		t.Errorf("the results have %d bytes, and are %v", size, Summarize(tally.Results()))
	}
}

func TestAGlobMatchesANameOrItsEnd(t *testing.T) {
	for glob, want := range map[string]bool{"test/a+b.sh": true, "a+b.sh": true, "t*sh": true, "a?b.sh": true, "b.sh": false, "a+b": false, "a+b.s.": false} {
		if got := (Selection{Only: []string{glob}}).Matches([]Run{{Name: "test/a+b.sh"}}); got != want {
			t.Errorf("%s: got %v", glob, got)
		}
	}
}
