package diagnose

import (
	"strings"
	"testing"
)

func TestSubjects(t *testing.T) {
	const undefined = "ring.cc:(.text+0x9): undefined reference to `"
	for log, want := range map[string]string{
		undefined + "Ring::push(int)'":                                   "Ring::push",
		undefined + "Ring::operator()(int)'":                             "Ring::operator()",
		undefined + "operator<<(Out&, Ring<int> const&)'":                "operator<<",
		undefined + "Ring::operator->()'":                                "Ring::operator->",
		undefined + "void fill<(Mode)2>(int)'":                           "void fill<(Mode)2>",
		undefined + "Slot<void (int)>::count'":                           "Slot<void (int)>::count",
		"ld.lld: error: undefined symbol: (anonymous namespace)::f(int)": "(anonymous namespace)::f",

		"configure: error: could not find a usable installation of Lanes":              "Lanes",
		"configure: error: unable to find a complete set of lanes headers":             "lanes",
		"configure: error: cannot find the library for dock.":                          "dock",
		"configure: error: --with-dock was given, but we cannot find suitable support": "dock",
		"configure: error: the lanes installation check failed":                        "lanes",

		"CMake Error: CMake was unable to find a build program corresponding to \"Unix Makefiles\".\n" +
			"CMake Error: CMAKE_Fortran_COMPILER not set, after EnableLanguage": "make",
		"make: Wall: No such file or directory\nmake: [Makefile:4: ring.o] Error 127 (ignored)\ncc -o ring ring.o\n" +
			"cc: error: ring.o: No such file or directory\nmake: *** [Makefile:6: ring] Error 1": "Wall",
	} {
		if got := only(t, explain(t, log)).GetSubject(); got != want {
			t.Errorf("%s: the subject is %q, want %q", log, got, want)
		}
	}
}

func TestPipedAssemblyIsNoFile(t *testing.T) {
	f := only(t, explain(t, "{standard input}:12: Error: no such instruction: `isb'"))
	if f.GetFile() != "" || !strings.Contains(f.GetSummary(), "{standard input}:12") {
		t.Errorf("got %v", f)
	}
}

func TestOptionalPackageIsNotTheLastTest(t *testing.T) {
	f := only(t, explain(t, "-- Could NOT find Dock (missing: DOCK_LIBRARY)\nCMake Error at Find.cmake:3 (message):\n  Could NOT find Lanes (missing: LANES_LIBRARY)"))
	if strings.Contains(f.GetSummary(), "Dock") {
		t.Errorf("got %v", f)
	}
}

func TestTwoLinkersThatWriteAtOnceInventNoSymbol(t *testing.T) {
	const lacks = "/usr/bin/ld: .libs/libring.so: undefined reference to `"
	f := only(t, explain(t, strings.Join([]string{
		lacks + "/usr/bin/ldring_new: '", lacks + "ring_pop'", lacks + "ring_push/usr/bin/ld'", lacks + "Ring::operator/(int)'", lacks + "ring_push'",
		"collect2: error: ld returned 1 exit status",
	}, "\n")))
	if f.GetSubject() != "ring_pop" || !strings.HasSuffix(f.GetSummary(), "The same goes for Ring::operator/, ring_push.") {
		t.Errorf("got %v", f)
	}
}

func TestASymbolThatTheAssemblerSeesTwiceIsBlamedOnTheSource(t *testing.T) {
	f := only(t, explain(t, "/tmp/ccAb12Cd.s:656: Error: symbol `usage' is already defined"))
	if !strings.HasPrefix(f.GetRemedy(), "Keep one definition of usage ") {
		t.Errorf("got %v", f)
	}
}
