package diagnose

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/analysis/finding"
)

const (
	earlierProbes = `This file contains any messages produced by compilers while
configure:20: checking for C compiler version
configure:21: gcc -V >&5
gcc: error: unrecognized command-line option '-V'
configure:30: checking for minix/config.h
configure:31: gcc -c conftest.c >&5
conftest.c:9:10: fatal error: minix/config.h: No such file or directory
configure:31: result: no
`
	libraryProbe = `configure:50: checking for ferry_open in -ldoca_ferry
configure:51: gcc -o conftest -L/sdk/lib conftest.c -ldoca_ferry >&5
/usr/bin/ld: cannot find -ldoca_ferry: No such file or directory
collect2: error: ld returned 1 exit status
configure: failed program was:
| /* error: No space left on device */
configure:52: result: no
`
	headerProbe = "configure:60: checking for stdio.h\nconfigure:61: result: yes\n"
)

func endsWith(message string) string {
	return "configure:99: error: " + message + "\nconfigure: exit 1\n"
}

func TestConfigLogNamesTheTestThatFailed(t *testing.T) {
	const vague = "DOCA support was requested but not found"
	a := step(Options{Arch: "aarch64"}, "/src", "checking for ferry_open in -ldoca_ferry... no", "configure: error: "+vague,
		"configure: error: ./configure failed for sub")
	a.ReadConfigLog("config.log", strings.NewReader(earlierProbes+endsWith("./configure failed for sub")))
	a.ReadConfigLog("passed/config.log", strings.NewReader(earlierProbes+"configure: exit 0\n"))
	a.ReadConfigLog("sub/config.log", strings.NewReader(earlierProbes+libraryProbe+endsWith(vague)))
	f := only(t, a.Findings(Failed))
	if f.GetKind() != finding.LibraryMissing || f.GetSubject() != "-ldoca_ferry" || f.GetLogLine() != 2 ||
		!strings.Contains(f.GetSummary(), "sub/config.log:11") || !strings.Contains(f.GetRemedy(), "lib/aarch64-linux-gnu") ||
		!strings.Contains(strings.Join(f.GetEvidence(), "\n"), "-L/sdk/lib") {
		t.Errorf("got %v", f)
	}
}

func TestConfigLogBlamesNoUnrelatedTest(t *testing.T) {
	for _, c := range []struct{ message, probes, kind string }{
		{"hwloc not found", earlierProbes + libraryProbe + headerProbe, finding.DependencyMissing},
		{"--with-a and --with-b exclude each other", earlierProbes, finding.Unknown},
		{"libdoca_ferry is unusable", libraryProbe + headerProbe, finding.LibraryMissing},
	} {
		a := step(Options{}, "/src", "configure: error: "+c.message)
		a.ReadConfigLog("config.log", strings.NewReader(c.probes+endsWith(c.message)))
		if f := only(t, a.Findings(Failed)); f.GetKind() != c.kind {
			t.Errorf("%s: want %s, got %v", c.message, c.kind, f)
		}
	}
}

func TestLogsOfMesonAndCMake(t *testing.T) {
	const unusable = "meson.build:1:0: ERROR: Compiler cc can not compile programs."
	const badFlag = "cc: error: unrecognized command-line option '-mfrob'\n"
	for _, c := range []struct{ console, path, log string }{
		{unusable, "build/meson-logs/meson-log.txt", "Build started at 2025\nSanity testing C compiler: cc\n" + badFlag + unusable},
		{"CMake Error at x.cmake:1 (message):\n  The C compiler \"cc\" is not able to compile a simple test program.",
			"build/CMakeFiles/CMakeError.log", "Determining if the C compiler works failed with the following output:\n" + badFlag + "gmake: *** [a.o] Error 1\n"},
	} {
		a := step(Options{}, "/src", c.console)
		a.ReadConfigLog(c.path, strings.NewReader(c.log))
		if f := only(t, a.Findings(Failed)); f.GetKind() != finding.CompilerFlagUnsupported || f.GetSubject() != "-mfrob" {
			t.Errorf("%s: got %v", c.path, f)
		}
	}
}

func TestExplainTakesAConfigLog(t *testing.T) {
	if f := only(t, explain(t, earlierProbes+libraryProbe+endsWith("no DOCA"))); f.GetSubject() != "-ldoca_ferry" || f.GetLogLine() != 11 {
		t.Errorf("got %v", f)
	}
	if findings := explain(t, earlierProbes+libraryProbe+"configure: exit 0\n"); len(findings) > 0 {
		t.Errorf("a configure that passed has %v", findings)
	}
}
