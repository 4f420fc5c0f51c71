package testrun

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// outline has a line for each run, with the output of one that did not pass.
func outline(runs []Run) (lines []string) {
	for _, run := range runs {
		line := strings.TrimSpace(fmt.Sprint(run.Name, " ", run.State.Word(), " ", run.Signal))
		if output := strings.Join(strings.Fields(run.Output), " "); run.State != passed && output != "" {
			line += ": " + output
		}
		lines = append(lines, line)
	}
	return lines
}

func expect(t *testing.T, runs []Run, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outline(runs)); diff != "" {
		t.Error(diff)
	}
}

// feed writes text in small pieces, as a pipe may.
func feed(text string, read func(string)) {
	w := &lineWriter{read: read}
	_, _ = io.CopyBuffer(w, struct{ io.Reader }{strings.NewReader(text)}, make([]byte, 7))
	w.flush()
}

func TestGoogleTestCases(t *testing.T) {
	var g gtestReader
	feed("[ RUN      ] a.passes\n\x1b[0;32m[       OK ] \x1b[ma.passes (3 ms)\r\n"+
		"[ RUN      ] rc/b.fails/0 <rc_mlx5>\nno newline[  FAILED  ] rc/b.fails/0, where GetParam() = rc_mlx5 (1 ms)\n"+
		"[ RUN      ] a.skips\n[     SKIP ] (no device)\n[       OK ] a.skips (0 ms)\n"+
		"[ RUN      ] a.nests\n[       OK ] a.nests2 (0 ms)\n[  FAILED  ] a.nests\n"+
		"[  FAILED  ] rc/b.fails/0, where GetParam() = rc_mlx5\n"+
		"[ RUN      ] a.crashes\nlast words", g.read)
	expect(t, g.end("SIGSEGV"), "a.passes passed", "rc/b.fails/0 failed: no newline", "a.skips skipped: [ SKIP ] (no device)",
		"a.nests failed: [ OK ] a.nests2 (0 ms)", "a.crashes failed SIGSEGV: last words [the program ended during this case]")
}

func TestRanksThatPrintAtOnceFailNoCase(t *testing.T) {
	var g gtestReader
	feed("[ RUN      ] a.x\n[ RUN      ] a.x\n[       OK ] a.x (0 ms)\n[ RUN      ] a.y\n[ RUN      ] a.z\n[       OK ] a.z[       OK ] a.y (0 ms)\n"+
		"[==========] 3 tests from 1 test suite ran. (0 ms total)\n", g.read)
	expect(t, g.end(""), "a.x passed")
}

func TestAProgramThatPassesHasNoFailedCases(t *testing.T) {
	expect(t, withCases(Run{Name: "p", State: passed}, "[ RUN      ] a.b\n[  FAILED  ] a.b (0 ms)\n"), "p passed")
}

func TestTAP(t *testing.T) {
	expect(t, readTAP("1..5\nok 1 - opens\nnot ok 2 - reads\n# short read\nok 3 # SKIP no card\nnot ok 4 - later # TODO soon\n    not ok 1 - inner\nok\n"),
		"opens passed", "reads failed: # short read", "3 skipped: no card", "later passed", "5 passed")
	expect(t, readTAP("1..2\nok 1\n"), "1 passed", "the plan failed: The tests did not run as they were planned. 1..2 ok 1")
	expect(t, readTAP("ok, this is no TAP\n"))
}

func TestReports(t *testing.T) {
	expect(t, readReport("r.xml", "\ufeff"+`<?xml version="1.0" encoding="ISO-8859-1"?><testsuites><testsuite><testsuite>
<testcase classname="io" name="caf`+"\xe9"+`"/><testcase name="errs"><system-out>said</system-out><error message="boom">at boom</error></testcase>
<testcase name="off" status="notrun"/><testcase name="cut">`),
		"io.caf? passed", "errs failed: said at boom", "off skipped", "r.xml failed: The report is not whole: XML syntax error on line 3: unexpected EOF")
	expect(t, readReport("r.xml", `<testsuite tests="0"><error message="setup died"/></testsuite>`), "the suite failed: setup died")
	expect(t, readReport("r.txt", ""), "r.txt failed: The report is neither JUnit nor TAP with a plan.")
}

func TestCTestWithoutItsLog(t *testing.T) {
	var c ctestReader
	feed(`    Start 1: a
1/5 Test #1: a ................................   Passed    0.01 sec
2/5 Test #2: b c ..............................***Failed  Required regular expression not found. Regex=[x]  0.00 sec
what b said
    Start 3: slow
3/5 Test #3: slow .............................***Timeout   1.01 sec
4/5 Test #4: off ..............................***Not Run (Disabled)   0.00 sec
5/5 Test #5: aborts ...........................Subprocess aborted***Exception:   0.00 sec
last words

25% tests passed, 3 tests failed out of 4
`, c.read)
	expect(t, c.end(""), "a passed", "b c failed: what b said [Failed Required regular expression not found. Regex=[x]]", "slow failed: [Timeout]", "off skipped",
		"aborts failed SIGABRT: last words")
}

func TestSerialHarness(t *testing.T) {
	var s serialReader
	feed("gcc a.c\nmake[2]: Entering directory '/a'\nwrong\nFAIL: a\nXFAIL: b\nXPASS: c\n", s.read)
	expect(t, s.runs, "a failed: wrong", "b passed", "c failed")
}

func TestMesonNamesLoseTheirSuites(t *testing.T) {
	for _, logged := range []string{"a b", "p:fast / a b", "fast - p:a b"} {
		if got := plainMesonName(logged, []string{"a b", "b"}); got != "a b" {
			t.Errorf("%q gives %q", logged, got)
		}
	}
}
