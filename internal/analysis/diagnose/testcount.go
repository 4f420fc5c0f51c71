package diagnose

import "strings"

// testCount adds up the summaries of automake, CTest and Meson. A skipped test has not run.
type testCount struct {
	count int
	known bool
	// inCopy is set in the test-suite.log that a verbose automake prints before its own summary.
	inCopy bool
}

var testTotal = lazyPattern(`^(?:# TOTAL: +(\d+)$|\d+% tests passed.* out of (\d+)$|All (\d+) tests (?:passed|behaved)|` +
	`\d+ of (\d+) tests? (?:failed|did not)|(1) test (?:passed|behaved)|` +
	`(?:Ok|OK|Expected Fail|Fail|FAIL|Unexpected Pass|Timeout|TIMEOUT): {2,}(\d+)$)`)

func (t *testCount) read(text string) {
	if len(text) > 200 || text == "" {
		return
	}
	switch {
	case strings.HasSuffix(text, "test-suite.log") && strings.Contains(text, ": "):
		t.inCopy = true
	case strings.HasPrefix(text, "Testsuite summary"):
		t.inCopy = false
	case hasAnyPrefix(text, "No tests were found", "No tests defined", "No suitable tests defined", "No test configuration file found"):
		t.known = true
	case t.inCopy:
	case strings.HasPrefix(text, "# SKIP: "):
		skipped, _ := leadingNumber(strings.TrimSpace(text[len("# SKIP: "):]))
		t.count = max(0, t.count-skipped)
	case strings.HasSuffix(text, " (Skipped)") && strings.Contains(text, " - "): // CTest lists them after a total that has them.
		t.count = max(0, t.count-1)
	case '0' <= text[0] && text[0] <= '9' && strings.Contains(text, " test"), hasAnyPrefix(text, "# TOTAL", "All "),
		'A' <= text[0] && text[0] <= 'Z' && strings.Contains(text, ":  "):
		if m := testTotal().FindStringSubmatch(text); m != nil {
			n, _ := leadingNumber(strings.Join(m[1:], ""))
			t.count, t.known = t.count+n, true
		}
	}
}
