//go:build linux

package elfcheck

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestUnresolvedSymbolOnEachArchitecture(t *testing.T) {
	fingerprints := map[string]bool{}
	for arch := range architectures {
		s := newSite(t).cross(arch)
		s.library("tree/lib/libhost.so.1", definesHelper)
		s.library("tree/lib/plugins/sound.so", callsHelper)
		s.library("tree/lib/plugins/"+arch+".so", `int ring_queue_destroy(void); int queue_destroy(void) { return 0; }
			int ring_queues_destroy(void) { return ring_queue_destroy(); }`)
		report := s.audit(Options{Arch: arch}, "error unresolved-symbol ring_queue_destroy")
		f := report.Findings[0]
		s.mentions(f, "Did you mean ring_queues_destroy")
		if f.GetFile() != "lib/plugins/"+arch+".so" || report.Files != 3 {
			t.Errorf("%s: file %q of %d", arch, f.GetFile(), report.Files)
		}
		fingerprints[f.GetFingerprint()] = true
		s.audit(Options{Allow: []string{"ring_*"}})
	}
	if len(fingerprints) != 1 {
		t.Errorf("one fault has the fingerprints %v", fingerprints)
	}
}

func TestOneFindingNamesHowManyFiles(t *testing.T) {
	s := newSite(t)
	s.library("tree/a.so", callsHelper)
	s.library("tree/b.so", callsHelper)
	f := s.audit(Options{}, "error unresolved-symbol helper").Findings[0]
	s.mentions(f, "2 files")
	if len(f.GetEvidence()) != 2 || strings.Contains(f.GetRemedy(), "Did you mean") {
		t.Errorf("finding is %v", f)
	}
}

func TestFindingsAreCapped(t *testing.T) {
	s := newSite(t)
	var source strings.Builder
	var want []string
	for i := range maxFindingsOfKind + 7 {
		fmt.Fprintf(&source, "void gone%02d(void); void use%[1]d(void) { gone%02[1]d(); }\n", i)
		want = append(want, fmt.Sprintf("error unresolved-symbol gone%02d", i))
	}
	s.library("tree/many.so", source.String())
	report := s.audit(Options{}, append(want[:maxFindingsOfKind], "note unresolved-symbol ")...)
	s.mentions(report.Findings[maxFindingsOfKind], "left out: 7")
}

func TestCPlusPlusNames(t *testing.T) {
	s := newSite(t)
	s.library("tree/libuse++.so", "namespace net { void send(int); } int helper(); void go() { net::send(helper()); }")
	s.library("tree/libplain.so", definesHelper)
	report := s.audit(Options{}, "error unresolved-symbol helper()", "error unresolved-symbol net::send(int)")
	s.mentions(report.Findings[0], `extern "C"`, "libplain.so")
	s.audit(Options{Allow: []string{"net::*", "_Z6helperv"}})
}

func TestSymbolsThatNeedNoLibrary(t *testing.T) {
	s := newSite(t)
	s.library("tree/weak.so", "__attribute__((weak)) int maybe(void); int start(void) { return maybe ? maybe() : 0; }")
	s.library("tree/python.so", "void *PyModule_Create2(void); extern int _Py_NoneStruct; void *PyInit_m(void) { return _Py_NoneStruct ? 0 : PyModule_Create2(); }")
	s.library("tree/lua.so", "int lua_gettop(void); int luaopen_m(void) { return lua_gettop(); }")
	s.library("tree/bare.so", "int getpid(void); int pid(void) { return getpid(); }", "-nostdlib")
	s.library("tree/libpick.so", `static int one(void) { return 1; } static void *pick(void) { return one; }
		int helper(void) __attribute__((ifunc("pick"))); __thread int slot;`)
	s.library("tree/user.so", "extern __thread int slot; int helper(void); int use(void) { return helper() + slot; }")
	s.audit(Options{})

	s.library("tree/embeds-lua.so", "int lua_gettop(void); int top(void) { return lua_gettop(); }")
	s.audit(Options{}, "error unresolved-symbol lua_gettop")
}

func TestHiddenSymbolIsNoExport(t *testing.T) {
	s := newSite(t)
	s.library("tree/libhost.so", definesHelper, "-fvisibility=hidden")
	s.library("tree/plugin.so", callsHelper)
	s.audit(Options{}, "error unresolved-symbol helper")
}

func TestPluginUsesWhatOthersLoad(t *testing.T) {
	s := newSite(t)
	vendor := s.library("sdk/lib/libvendor.so", definesHelper)
	opts := Options{SDKs: []string{s.path("sdk")}}
	s.library("tree/lib/plugin.so", callsHelper)
	s.audit(opts, "error unresolved-symbol helper")
	s.library("tree/lib/sibling.so", definesOther, vendor)
	s.mentions(s.audit(opts, "warning unresolved-symbol helper").Findings[0], vendor)
	s.compile("tree/bin/host", mainCalls, vendor)
	s.audit(opts)
}

func TestCopyRelocationNeedsItsVariable(t *testing.T) {
	for arch := range architectures {
		s := newSite(t).cross(arch)
		counter := s.library("tree/lib/libcounter.so", "int counter = 1;")
		s.compile("tree/bin/count", "extern int counter; int _start(void) { return counter; }", "-fno-pic", "-no-pie", counter)
		s.audit(Options{})
		s.library("tree/lib/libcounter.so", definesOther)
		s.audit(Options{}, "error unresolved-symbol counter")
	}
}

func TestSymbolVersions(t *testing.T) {
	s := newSite(t)
	const both = definesHelper + definesOther
	library := s.library("tree/lib/libv.so", both, s.versions("V1 { other; }; V2 { helper; };"))
	s.compile("tree/bin/program", mainCalls, library)
	s.audit(Options{})

	s.library("tree/lib/libv.so", definesOther, s.versions("V1 { other; };"))
	s.mentions(s.audit(Options{}, "error symbol-version V2").Findings[0], "lib/libv.so")

	s.library("tree/lib/libv.so", both, s.versions("V1 { helper; }; V2 { other; };"))
	s.mentions(s.audit(Options{}, "error symbol-version helper").Findings[0], "only in version V1")

	// As pthread's symbols moved into libc.
	successor := s.library("sdk/lib/libnext.so", definesHelper, s.versions("V2 { helper; };"))
	s.library("tree/lib/libv.so", definesOther, s.versions("V2 { other; };"), successor)
	s.audit(Options{SDKs: []string{s.path("sdk")}})
}

func TestFileWithoutSectionHeaders(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		s := newSite(t)
		s.library("tree/libhost.so", definesOther, "-Wl,--hash-style="+style)
		s.library("tree/plugin.so", callsHelper+"int other(void); int stop(void) { return other(); }", "-Wl,--hash-style="+style)
		for _, name := range []string{"tree/libhost.so", "tree/plugin.so"} {
			data := s.read(name)
			clear(data[40:48]) // e_shoff
			clear(data[60:64]) // e_shnum and e_shstrndx
			s.must(os.WriteFile(s.path(name), data, 0o666))
		}
		s.audit(Options{}, "error unresolved-symbol helper")
	}
}

func TestAHostsSymbolsDoNotHideAPluginsOwn(t *testing.T) {
	s := newSite(t)
	s.compile("sdk/bin/editor", "int editor_register(void) { return 0; } int main(void) { return 0; }", "-rdynamic")
	s.library("tree/lib/editor/spell.so", "int editor_register(void), spell_load(void); int start(void) { return editor_register() + spell_load(); }")
	s.library("tree/lib/py/m.so", "double cos(double), own_cos(double); double PyInit_m(double x) { return cos(x) + own_cos(x); }")
	s.library("tree/lib/libtrace.so", "int PMPI_Init(void), trace_open(void); int MPI_Init(void) { return PMPI_Init() + trace_open(); }")
	s.audit(Options{SDKs: []string{s.path("sdk")}}, "error unresolved-symbol spell_load", "error unresolved-symbol trace_open", "error unresolved-symbol own_cos",
		"warning unresolved-symbol editor_register")
}
