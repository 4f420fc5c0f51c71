package diagnose

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func write(a *Analyzer, lines ...string) {
	_, _ = a.Write([]byte(strings.Join(lines, "\n") + "\n"))
}

func step(options Options, dir string, lines ...string) *Analyzer {
	a := New(options)
	a.StartStep("make", dir)
	write(a, lines...)
	return a
}

func only(t *testing.T, findings []*kilnv1.Finding) *kilnv1.Finding {
	t.Helper()
	if len(findings) != 1 {
		t.Fatalf("want one finding, got %v", findings)
	}
	return findings[0]
}

func existing(files ...string) func(string) bool {
	return func(file string) bool { return slices.Contains(files, file) }
}

func TestOutcomeOverrulesTheLog(t *testing.T) {
	a := step(Options{}, "/src", "a.c:1:1: error: broken")
	if findings := a.Findings(Passed); len(findings) > 0 {
		t.Errorf("a step that passed has %v", findings)
	}
	a = step(Options{}, "/src", "all is well", "or so it seems", "kiln: make failed: No space left on device")
	if findings := a.Findings(Undecided); len(findings) > 0 {
		t.Errorf("a quiet log has %v", findings)
	}
	if f := only(t, a.Findings(Failed)); f.GetKind() != finding.Unknown || f.GetLogLine() != 2 {
		t.Errorf("want unknown at the step's last line, got %v", f)
	}
	if f := only(t, New(Options{}).Findings(Failed)); f.GetKind() != finding.Unknown {
		t.Errorf("an empty log has %v", f)
	}
}

func TestEarlierStepsAreHarmless(t *testing.T) {
	a := step(Options{}, "/src", "a.c:1:1: error: broken", "make: *** [a.o] Error 1")
	errors := a.Errors()
	a.StartStep("install", "/src")
	write(a, "kiln: install", "installing")
	if a.Errors() != errors || len(a.Findings(Undecided)) > 0 {
		t.Errorf("errors went from %d to %d; findings %v", errors, a.Errors(), a.Findings(Undecided))
	}
	write(a, "sh: 1: strip: not found")
	if findings := a.Findings(Undecided); len(findings) > 0 {
		t.Errorf("a step that may go on has %v", findings)
	}
	if f := only(t, a.Findings(Failed)); f.GetSubject() != "strip" || f.GetLogLine() != 5 || a.Errors() <= errors {
		t.Errorf("got %v after %d errors", f, a.Errors())
	}
}

func TestLastLineNeedsNoNewline(t *testing.T) {
	a := New(Options{})
	for _, c := range []struct{ more, subject string }{{"ld: cannot find -lnu", "-lnu"}, {"ma", "-lnuma"}} {
		_, _ = a.Write([]byte(c.more))
		if f := only(t, a.Findings(Undecided)); f.GetSubject() != c.subject {
			t.Errorf("want %s, got %v", c.subject, f)
		}
	}
}

func TestSeparateFaultsAreSeparateFindings(t *testing.T) {
	var lines []string
	for i := range 30 {
		lines = append(lines, fmt.Sprintf("  CC       f%d.lo\nf%[1]d.c:1:1: error: broken\nf%[1]d.c:2:1: error: so is this\nmake: *** [f%[1]d.lo] Error 1", i))
	}
	findings := step(Options{}, "/src", lines...).Findings(Failed)
	if len(findings) != maxFindings || findings[0].GetFile() != "f0.c" || findings[1].GetFile() != "f1.c" {
		t.Errorf("got %v", findings)
	}
}

func TestNamesakesWithOneErrorAreBothListed(t *testing.T) {
	a := step(Options{}, "/src",
		"tcp/ep.c:4:2: error: 'depth' undeclared", "make: *** [tcp/ep.o] Error 1",
		"shm/ep.c:9:2: error: 'depth' undeclared", "make: *** [shm/ep.o] Error 1")
	var files []string
	for _, f := range a.Findings(Failed) {
		files = append(files, f.GetFile())
	}
	if want := []string{"tcp/ep.c", "shm/ep.c"}; !slices.Equal(files, want) {
		t.Errorf("got %v, want %v", files, want)
	}
}

func TestFileIsRelativeToTheTree(t *testing.T) {
	const enterA, enterB = "make[1]: Entering directory '/src/a'", "make[1]: Entering directory '/src/b'"
	const broken, stop = "x.c:6:5: error: broken", "make[1]: *** [Makefile:9: x.lo] Error 1"
	for name, c := range map[string]struct {
		exists func(string) bool
		dir    string
		lines  []string
		want   string
	}{
		"subdirectory":       {nil, "/src", []string{enterA, broken, stop}, "a/x.c"},
		"after leaving":      {nil, "/src", []string{enterA, "make[1]: Leaving directory '/src/a'", broken}, "x.c"},
		"parallel, by files": {existing("a/x.c"), "/src", []string{enterA, enterB, broken, stop}, "a/x.c"},
		"parallel, by make":  {nil, "/src", []string{enterA, enterB, broken, stop, "make[1]: Leaving directory '/src/a'"}, "a/x.c"},
		"VPATH":              {nil, "/src/build", []string{"make[1]: Entering directory '/src/build/a'", "../../a/x.c:6:5: error: broken"}, "a/x.c"},
		"mirrored":           {existing("a/x.c"), "/src/build", []string{"make[1]: Entering directory '/src/build/a'", broken}, "a/x.c"},
		"absolute":           {nil, "/src/build", []string{"/src/a/x.c:6:5: error: broken"}, "a/x.c"},
		"with spaces":        {existing("my own a/x.c"), "/src/build", []string{"../my own a/" + broken}, "my own a/x.c"},
		"after other words":  {existing("a/x.c"), "/src", []string{enterA, "CC y.lo " + broken}, "a/x.c"},
		"outside":            {nil, "/src", []string{"/usr/include/x.h:6:5: error: broken"}, ""},
		"CMake":              {nil, "/src/build", []string{"CMake Error at a/CMakeLists.txt:6 (message):", "  broken"}, "a/CMakeLists.txt"},
		"Meson":              {nil, "/src/build", []string{"../a/meson.build:6:0: ERROR: broken"}, "a/meson.build"},
	} {
		f := only(t, step(Options{Source: "/src", Exists: c.exists}, c.dir, c.lines...).Findings(Failed))
		if f.GetFile() != c.want || c.want != "" && f.GetLine() != 6 {
			t.Errorf("%s: want %q, got %v", name, c.want, f)
		}
	}
}

func TestTopOfAForeignTreeIsInferred(t *testing.T) {
	for _, log := range []string{
		"make[1]: Entering directory '/home/p'\nmake[2]: Entering directory '/home/p/a'\nx.c:6:5: error: broken",
		"make -C a\nmake[1]: Entering directory '/home/p/a'\nx.c:6:5: error: broken",
		"-- Build files have been written to: /home/p/build\n/home/p/a/x.c:6:5: error: broken",
		"Source dir: /home/p\n/home/p/a/x.c:6:5: error: broken",
		"/tmp/stage/spack-src/a/x.c:6:5: error: broken",
	} {
		if f := only(t, explain(t, log)); f.GetFile() != "a/x.c" {
			t.Errorf("%q: got %v", log, f)
		}
	}
}

func TestFingerprints(t *testing.T) {
	// The logs of a row show one fault; no two rows do.
	faults := [][]string{
		{"/a/x.c:6:5: error: ‘n’ undeclared (first use in this function)", "../x.c:90:1: error: 'n' undeclared (first use in this function); did you mean 'm'?"},
		{"x.c:6:5: error: 'm' undeclared"},
		{"y.c:6:5: error: 'n' undeclared", "y.c:6:5: error: use of undeclared identifier 'n'; did you mean 'm'?", `y.c(6): error: identifier "n" is undefined`,
			"y.c(6): error: identifier \"n\" is undefined\n      sum += n;\n             ^"},
		{"y.cc:6:5: error: 'n' was not declared in this scope", "y.cc:6:5: error: use of undeclared identifier 'n'"},
		{"y.c:6:5: error: 'struct ring' has no member named 'n'", "y.c:6:5: error: no member named 'n' in 'struct ring'"},
		{"y.cc:6:5: error: 'struct io::Ring' has no member named 'n'", "y.cc:6:5: error: no member named 'n' in 'io::Ring'"},
		{"y.cc:6:5: error: 'n' is not a member of 'io'", "y.cc:6:5: error: no member named 'n' in namespace 'io'"},
		{"y.c:6:5: error: implicit declaration of function 'n' [-Werror=implicit-function-declaration]",
			"y.c:6:5: error: implicit declaration of function 'n' is invalid in C99 [-Werror,-Wimplicit-function-declaration]"},
		{"z.c:6:5: error: implicit declaration of function 'n' [-Wimplicit-function-declaration]",
			"z.c:6:5: error: call to undeclared function 'n'; ISO C99 and later do not support implicit function declarations [-Wimplicit-function-declaration]"},
		{"/usr/bin/ld: cannot find -lnuma", "ld.lld: error: unable to find library -lnuma"},
		{"/usr/bin/ld: cannot find -lcuda"},
		{"a.c:3:10: fatal error: x86intrin.h: No such file or directory",
			"In file included from a.h:3,\n from a.c:1:\n/usr/lib/gcc/ppc/12/include/x86intrin.h:32:2: error: #error \"Please read comment above.\"",
			"In file included from a.c:1:\nIn file included from ./a.h:3:\nIn file included from /usr/lib/clang/14/include/x86intrin.h:15:\n" +
				"/usr/lib/clang/14/include/immintrin.h:14:2: error: \"This header is only meant to be used on x86 and x64 architecture\""},
		{"a.c:3:10: fatal error: immintrin.h: No such file or directory",
			"In file included from /usr/lib/gcc/ppc/12/include/xmmintrin.h:79,\n from /usr/lib/gcc/ppc/12/include/immintrin.h:31,\n from a.c:3:\n" +
				"/usr/lib/gcc/ppc/12/include/mmintrin.h:52:2: error: #error \"Please read comment above.\"\n" +
				"In file included from /usr/lib/gcc/ppc/12/include/immintrin.h:33:\n" +
				"/usr/lib/gcc/ppc/12/include/emmintrin.h:56:2: error: #error \"Please read comment above.\""},
		{"a.c:1:1: fatal error: ucp/api.h: No such file or directory", "b.c:7:1: fatal error: 'ucp/api.h' file not found"},
		{"a.c:1:1: fatal error: uct/api.h: No such file or directory"},
		{"ld: /x86/libz.a(a.o): relocation R_X86_64_32 against `v' can not be used when making a shared object; recompile with -fPIC",
			"ld: /arm/libz.a(a.o): relocation R_AARCH64_ADR_PREL_PG_HI21 against symbol `v' can not be used when making a shared object"},
		{"sh: 1: x86_64-linux-gnu-strip: not found", "bash: line 3: /opt/bin/aarch64-linux-gnu-strip: command not found"},
		{"configure: error: cannot find zlib in /opt/a", "configure: error: cannot find zlib in /usr/a"},
		{"configure: error: cannot find hwloc"},
		{"configure: error: please use a compiler that supports weak symbols"},
		{"configure: error: please use a compiler that supports atomics"},
		{"libtool: compile: unrecognized option '-c'\nmake: *** [ring.lo] Error 1"},
	}
	seen := map[string]string{}
	for _, logs := range faults {
		want := only(t, explain(t, logs[0])).GetFingerprint()
		if other, ok := seen[want]; ok {
			t.Errorf("%q has the fingerprint of %q", logs[0], other)
		}
		seen[want] = logs[0]
		for _, log := range logs[1:] {
			if only(t, explain(t, log)).GetFingerprint() != want {
				t.Errorf("%q lacks the fingerprint of %q", log, logs[0])
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	warn := func(lines ...string) []Warning {
		return step(Options{Source: "/src"}, "/src", append([]string{"make[1]: Entering directory '/src/a'"}, lines...)...).Warnings()
	}
	const unused = ": warning: unused variable ‘rc’ [-Wunused-variable]"
	before := warn("In file included from x.c:2:", "x.h:7:9"+unused, "x.h:7:9"+unused, "ld: warning: no compiler's")
	if len(before) != 1 {
		t.Fatalf("got %v", before)
	}
	want := Warning{"a/x.h", 7, "-Wunused-variable", "unused variable 'rc'", before[0].Fingerprint, "a/x.c"}
	if before[0] != want {
		t.Errorf("want %v, got %v", want, before[0])
	}
	after := warn("x.h:17:9"+unused, "x.h:40:9"+unused)
	if len(after) != 2 || after[0].Fingerprint != want.Fingerprint || after[1].Fingerprint == want.Fingerprint {
		t.Errorf("want the same warning moved, and a new one; got %v", after)
	}
	others := warn(`k.cu(3): warning #177-D: idle`, `"n.c", line 4: warning: idle`, `"x.c", line 5.1: 1506-280 (W) idle`, "f.f90:6:1:", "", "Warning: idle")
	for i, w := range others {
		if w.Line != 3+i || w.Message != "idle" || len(others) != 4 {
			t.Errorf("got %v", others)
		}
	}
}

func TestTestsRun(t *testing.T) {
	for log, want := range map[string]int{
		"PASS: a":                             -1,
		"No tests were found!!!":              0,
		"No tests defined.":                   0,
		"Testsuite summary for p\n# TOTAL: 0": 0,
		"Testsuite summary for p\n# TOTAL: 2\nTestsuite summary for p\n# TOTAL: 3":      5,
		"   p 1: tests/test-suite.log\n# TOTAL: 3\nTestsuite summary for p\n# TOTAL: 3": 3,
		"83% tests passed, 1 tests failed out of 6":                                     6,
		"Ok:                 4   \nExpected Fail:      1   \nFail:               2   ":  7,
		"All 12 tests passed": 12,
		"Testsuite summary for p\n# TOTAL: 2\n# PASS:  0\n# SKIP:  2":       0,
		"Testsuite summary for p\n# TOTAL: 3\n# PASS:  1\n# SKIP:  2":       1,
		"100% tests passed, 0 tests failed out of 1\n\t  1 - gpu (Skipped)": 0,
		"Ok:                 0   \nSkipped:            3   ":                0,
	} {
		if count, known := step(Options{}, "/src", log).TestsRun(); known != (want >= 0) || count != max(want, 0) {
			t.Errorf("%q: want %d, got %d, %t", log, want, count, known)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	a := step(Options{}, "/src", "first.c:1:1: error: broken", "make: *** [first.o] Error 1")
	long := []byte(strings.Repeat("x", 1<<20))
	for range 100 {
		_, _ = a.Write(long)
	}
	for i := range 2 * maxWarnings {
		write(a, fmt.Sprintf("\nmake[1]: Entering directory '/src/%d'\nw%[1]d.c:1:1: warning: %s\nsh: 1: tool%[1]d: not found", i, long[:2000]))
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	if memory.HeapAlloc > 40<<20 || len(a.Warnings()) != maxWarnings {
		t.Errorf("%d MiB in use, %d warnings", memory.HeapAlloc>>20, len(a.Warnings()))
	}
	if f := a.Findings(Failed)[0]; f.GetFile() != "first.c" {
		t.Errorf("the first failure was lost: %v", f)
	}
}
