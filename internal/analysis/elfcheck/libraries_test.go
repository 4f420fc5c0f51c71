//go:build linux

package elfcheck

import (
	"os"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/rootfs"
)

func TestMissingLibraryIsReportedOnce(t *testing.T) {
	s := newSite(t)
	vendor := s.library("elsewhere/libvendor.so.2", definesHelper)
	middle := s.library("tree/lib/libmiddle.so", callsHelper, vendor)
	s.compile("tree/bin/program", "int start(void); int main(void) { return start(); }", middle, "-Wl,-rpath-link,elsewhere")
	report := s.audit(Options{}, "error shared-library-missing libvendor.so.2")
	s.resolves(report, "lib/libmiddle.so", "libvendor.so.2", "")
	s.resolves(report, "bin/program", "libmiddle.so", middle)
	s.audit(Options{Allow: []string{"libvendor.*"}})
	s.resolves(s.audit(Options{LibraryDirs: []string{s.path("elsewhere")}}), "lib/libmiddle.so", "libvendor.so.2", vendor)
}

func TestStubIsFoundBySONAME(t *testing.T) {
	s := newSite(t)
	stub := s.library("cuda/targets/any-linux/lib/stubs/libnvidia-fake.so", definesHelper, "-Wl,-soname,libnvidia-fake.so.1")
	s.library("tree/gpu.so", callsHelper+"int absent(void); int stop(void) { return absent(); }", stub)
	s.audit(Options{}, "note shared-library-missing libnvidia-fake.so.1")
	report := s.audit(Options{SDKs: []string{s.path("cuda")}}, "error unresolved-symbol absent")
	s.resolves(report, "gpu.so", "libnvidia-fake.so.1", stub)
}

func TestLibrariesThatAnSDKBundlesDoNotHideTheSystems(t *testing.T) {
	s := newSite(t)
	s.library("sdk/profiler/host/libm.so.6", definesOther)
	s.library("sdk/lib/libc.so.6", definesOther, "-nostdlib", s.versions("GLIBC_2.0 { other; };"))
	deep := s.library("sdk/extras/tracing/lib64/libtrace.so", definesHelper)
	s.compile("tree/bin/program", "double cos(double); int helper(void); int main(int n, char **v) { return cos(n) + helper(); }", "-lm", deep)
	s.resolves(s.audit(Options{SDKs: []string{s.path("sdk")}}), "bin/program", "libtrace.so", deep)
}

func TestTransitiveNeeds(t *testing.T) {
	s := newSite(t)
	inner := s.library("vendor/private/libinner.so", definesHelper)
	outer := s.library("vendor/lib/libouter.so", definesOther, inner, "-Wl,-rpath,$ORIGIN/../private")
	s.library("tree/plugin.so", callsHelper, outer, "-Wl,-rpath,"+s.path("vendor/lib"))
	s.audit(Options{})
	s.must(os.Remove(inner))
	s.mentions(s.audit(Options{}, "warning shared-library-missing libinner.so").Findings[0], outer)
}

func TestOnlyRPATHIsInherited(t *testing.T) {
	s := newSite(t)
	inner := s.library("vendor/libinner.so", definesHelper)
	outer := s.library("tree/a/libouter.so", callsHelper, inner)
	const main = "int main(void) { return 0; }"
	s.compile("tree/bin/program", main, outer, "-Wl,--disable-new-dtags,-rpath,"+s.path("vendor"))
	s.audit(Options{})
	s.compile("tree/bin/program", main, outer, "-Wl,--enable-new-dtags,-rpath,"+s.path("vendor"))
	s.audit(Options{}, "error shared-library-missing libinner.so")
}

func TestRunPathChoosesAmongNamesakes(t *testing.T) {
	s := newSite(t)
	s.library("tree/a/libsame.so", definesOther)
	wanted := s.library("tree/real/libsame.so", definesHelper)
	s.link("tree/linked", "/opt/package/real")
	s.library("tree/bin/origin.so", callsHelper, wanted, "-Wl,-rpath,${ORIGIN}/../real")
	s.library("tree/bin/prefix.so", callsHelper, wanted, "-Wl,-rpath,/opt/package/linked")
	report := s.audit(Options{Prefix: "/opt/package/"})
	s.resolves(report, "bin/origin.so", "libsame.so", wanted)
	s.resolves(report, "bin/prefix.so", "libsame.so", wanted)
}

func TestBadRunPaths(t *testing.T) {
	s := newSite(t)
	built := s.library("build/.libs/libbuilt.so", definesHelper)
	s.library("tree/lib/stubs/libown.so", definesOther)
	s.library("tree/lib/sound.so", definesOther, "-Wl,-rpath,$ORIGIN/stubs:"+s.path("build/prefix/lib")+":"+s.path("builder"))
	opts := Options{BuildDirs: []string{s.path("build")}, Prefix: s.path("build/prefix")}
	s.audit(opts)
	s.library("tree/lib/stubbed.so", definesOther, "-Wl,-rpath,/opt/cuda/lib64/stubs/")
	s.library("tree/lib/copied.so", callsHelper, built, "-Wl,-rpath,"+s.path("build/.libs"))
	s.audit(opts, "error shared-library-missing libbuilt.so", "error bad-run-path /opt/cuda/lib64/stubs/", "warning bad-run-path "+s.path("build/.libs"))
}

func TestWrongArchitecture(t *testing.T) {
	s := newSite(t)
	arm, power := s.cross("aarch64"), s.cross("ppc64le")
	helper := power.library("tree/lib/libhelper.so", definesHelper)
	power.library("tree/lib/one.so", callsHelper, helper)
	power.library("tree/lib/two.so", definesOther)
	arm.library("tree/lib/aarch64-linux-gnu/meant.so", definesOther)
	arm.compile("tree/share/controller.elf", "void _start(void) {}", "-static")
	s.audit(Options{})

	arm.library("tree/lib/libhelper.so", definesHelper)
	arm.compile("tree/bin/static", "void _start(void) {}", "-static")
	s.mentions(s.audit(Options{Arch: "ppc64el"}, "error wrong-architecture aarch64").Findings[0], "2 files", "not ppc64le")
	s.audit(Options{Arch: "x86_64"}, "error wrong-architecture aarch64", "error wrong-architecture ppc64le")
}

func TestForeignTreeIsUnverified(t *testing.T) {
	s := newSite(t).cross(foreignArch())
	libc := s.library("sysroot/lib/libc.so.6", definesHelper, s.versions("GLIBC_2.17 { helper; };"))
	verbs := s.library("sysroot/lib/libibverbs.so.1", definesOther)
	s.library("tree/net.so", callsHelper+"int other(void); int stop(void) { return other(); }", libc, verbs)
	foreign := "note shared-library-missing " + foreignArch()
	s.audit(Options{}, foreign)

	s.library("tree/broken.so", callsHelper+"int absent(void); int stop(void) { return absent(); }", libc)
	s.audit(Options{}, "warning unresolved-symbol absent", foreign)
	s.audit(Options{SDKs: []string{s.path("sysroot")}}, "error unresolved-symbol absent")
}

func TestFilesThatAreNeverLoaded(t *testing.T) {
	s := newSite(t)
	library := s.library("tree/lib/libreal.so", definesHelper, "-g")
	s.compile("tree/bin/program", mainCalls, library)
	s.run("", "objcopy", "--only-keep-debug", library, s.path("tree/debug/libreal.so"))
	s.compile("tree/lib/part.o", "int absent(void); int f(void) { return absent(); }", "-c")
	s.cross(hostArch).compile("tree/bin/static", "void _start(void) {}", "-static")
	s.run(callsHelper, "clang", "--target=bpf", "-c", "-x", "c", "-", "-o", s.path("tree/lib/filter.bpf.o"))
	gpu := s.read("tree/bin/program")
	gpu[18], gpu[19] = 190, 0 // EM_CUDA
	s.write("tree/lib/kernel.cubin", string(gpu))
	s.write("tree/lib/libscript.so", "INPUT(libreal.so)\n")
	report := s.audit(Options{})
	s.resolves(report, "bin/program", "libreal.so", library)
	if report.Files != 7 {
		t.Errorf("read %d files, want 7", report.Files)
	}
}

func TestSystemLibraryDirs(t *testing.T) {
	s := newSite(t)
	s.write("etc/ld.so.conf", "include ld.so.conf.d/*.conf\n/opt/last # comment\n")
	s.write("etc/ld.so.conf.d/a.conf", "# /opt/never\n/opt/first\ninclude /etc/ld.so.conf\n")
	want := []string{"/opt/first", "/opt/last", "/lib/powerpc64le-linux-gnu"}
	if got := SystemLibraryDirs(rootfs.Of(s.dir), "ppc64le"); !slices.Equal(got[:3], want) {
		t.Errorf("directories are %q, want %q first", got, want)
	}
}
