package sdk

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"
)

const (
	staleArchives    = "error libtool-stale-path"
	repairedArchives = "warning libtool-stale-path"
	stalePkgConfigs  = "warning pkgconfig-stale-path"
)

func TestSoundSDK(t *testing.T) {
	s := newStandIn(t)
	s.archive("lib/libbase", s.path("lib"), " -L"+s.path("lib")+" -lm")
	s.archive("lib/libtop", s.path("lib"), " "+s.path("lib/libbase.la"))
	s.write("lib/libbuilding.la", strings.Replace(archiveText("libbuilding", "/gone/lib", ""), "=yes", "=no", 1))
	s.write("lib/pkgconfig/top.pc", "prefix="+s.dir+"\nsysconfdir=/gone/etc\nLibs: -L${prefix}/lib\n")
	s.write("lib/pkgconfig/base.pc", "prefix=${pcfiledir}/../..\nLibs: -L${prefix}/lib\n")
	s.must(os.Symlink("lib", s.path("lib64")))
	s.must(syscall.Mkfifo(s.path("lib/libpipe.la"), 0o666))
	repair := s.repair(s.examine(), false)
	if repair.Home != s.dir || len(repair.Overlays)+len(repair.SearchPaths)+len(repair.Defaults) > 0 {
		t.Errorf("repair is %+v", repair)
	}
}

func TestNestedPackages(t *testing.T) {
	s := newStandIn(t)
	s.archive("ucx/lib/libucp", "/gone/hpcx/ucx/lib", "")
	s.archive("ucx/mt/lib/libucp", "/gone/hpcx/ucx/mt/lib", "")
	s.archive("hcoll/lib/libhcoll", "/gone/hcoll-4.8/lib", "")
	s.touch("sharp/lib/libsharp.so", filepath.Join(s.root, "usr/lib64/libnuma.so"))
	s.archive("ompi/lib/libmpi", "/gone/hpcx/ompi/lib", " -L/gone/hpcx/ucx/lib -R/gone/hpcx/ucx/lib /gone/hpcx/ucx/mt/lib/libucp.la"+
		" /gone/other/libhcoll.la /gone/sharp/libsharp.la /gone/usr/libnuma.la -L/gone/gcc /gone/gcc/libquadmath.la -lm")
	report := s.examine(staleArchives)
	s.contains(report.Findings()[0].GetSummary(), "4 .la files")
	for _, canMount := range []bool{true, false} {
		repair := s.repair(report, canMount, repairedArchives)
		if (repair.Home == s.dir) != canMount || (len(repair.Overlays) == 4) != canMount {
			t.Errorf("repair with canMount=%t is %+v", canMount, repair)
		}
		want := strings.NewReplacer("SDK", s.dir, "HOME", repair.Home).Replace(archiveText("libmpi", "SDK/ompi/lib",
			" -LSDK/ucx/lib -RSDK/ucx/lib HOME/ucx/mt/lib/libucp.la HOME/hcoll/lib/libhcoll.la -LSDK/sharp/lib -lsharp -lnuma -lm"))
		s.equal("libmpi.la", s.overlaid(repair, "ompi/lib/libmpi.la"), want)
	}
}

func TestStaticLibraryKeepsItsDependencies(t *testing.T) {
	s := newStandIn(t)
	s.write("lib/libsolo.la", "library_names=''\nold_library='libsolo.a'\ndependency_libs=' /gone/libz.la'\ninstalled=yes\nlibdir='"+s.root+"'\n")
	corrected := s.overlaid(s.repair(s.examine(staleArchives), true, repairedArchives), "lib/libsolo.la")
	s.contains(corrected, "dependency_libs=' -lz'", "libdir='"+s.path("lib")+"'")
}

func TestShadowHasAllOfTheSDK(t *testing.T) {
	s := newStandIn(t)
	s.archive("lib/libone", "/gone/lib", "")
	s.write("include/one.h", "header")
	s.write("lib/plugins/two.so", "plugin")
	s.must(os.Symlink("lib", s.path("lib64")))
	repair := s.repair(s.examine(staleArchives), false, repairedArchives)
	s.equal("the header", s.overlaid(repair, "include/one.h"), "header")
	s.equal("the plugin", s.overlaid(repair, "lib/plugins/two.so"), "plugin")
	s.equal("the archive by its link", s.overlaid(repair, "lib64/libone.la"), archiveText("libone", s.path("lib"), ""))
}

func TestStalePkgConfig(t *testing.T) {
	s := newStandIn(t)
	s.touch("lib/libtop.so", "include/top.h", "ucx/lib/libucp.so")
	const top = "prefix=OLD\nlibdir=OLD/lib\nstate=/gone/var\nDescription: was in /gone/kit\n" +
		"Libs: -L${libdir} -LOLD/ucx/lib -Wl,-rpath,OLD/lib -ltop\nCflags: -IOLD/include/ -I${prefix}/include\n"
	const nested = "kit=OLD\nprefix=${kit}/ucx\nLibs: -L${prefix}/lib\n"
	s.write("lib/pkgconfig/top.pc", strings.ReplaceAll(top, "OLD", "/gone/kit"))
	s.write("ucx/lib/pkgconfig/ucx.pc", strings.ReplaceAll(nested, "OLD", "/gone/elsewhere"))
	for _, canMount := range []bool{true, false} {
		repair := s.repair(s.examine(stalePkgConfigs), canMount, stalePkgConfigs)
		s.equal("top.pc", s.overlaid(repair, "lib/pkgconfig/top.pc"), strings.ReplaceAll(top, "OLD", s.dir))
		s.equal("ucx.pc", s.overlaid(repair, "ucx/lib/pkgconfig/ucx.pc"), strings.ReplaceAll(nested, "OLD", s.dir))
		s.equal("PKG_CONFIG_PATH", searched(repair, "PKG_CONFIG_PATH"), repair.Home+"/lib/pkgconfig")
	}
}

func TestFindingIsTheSameAnywhere(t *testing.T) {
	here, there := newStandIn(t), newStandIn(t)
	here.archive("lib/lib\xff", "/gone/here/lib", "")
	there.archive("lib/lib\xff", "/gone/"+strings.Repeat("\x1b/", 9000), "")
	f := there.examine(staleArchives).Findings()[0]
	here.equal("the fingerprint", here.examine(staleArchives).Findings()[0].GetFingerprint(), f.GetFingerprint())
	if data, err := proto.Marshal(f); err != nil || len(data) > 3*longestText || strings.Contains(f.GetEvidence()[0], "\x1b") {
		t.Errorf("finding of %d bytes: %v", len(data), err)
	}
}

func TestFixKeepsEveryOriginal(t *testing.T) {
	s := newStandIn(t)
	s.archive("lib/libsound", s.path("lib"), "")
	for _, round := range []struct{ libdir, kept string }{{"/gone/first", "lib/libone.la.orig"}, {"/gone/second", "lib/libone.la.orig.2"}} {
		s.archive("lib/libone", round.libdir, "")
		s.must(os.Chmod(s.path("lib/libone.la"), 0o755))
		report := s.examine(staleArchives)
		for _, want := range []string{s.path("lib/libone.la"), ""} {
			changed, err := report.Fix()
			s.must(err)
			s.equal("what changed", strings.Join(changed, " "), want)
		}
		s.equal(round.kept, s.read(round.kept), archiveText("libone", round.libdir, ""))
		s.examine()
	}
	s.contains(s.read("lib/libone.la.orig"), "/gone/first")
	info, err := os.Stat(s.path("lib/libone.la"))
	s.must(err)
	s.equal("the mode", info.Mode().String(), "-rwxr-xr-x")
}

func TestFixLeavesAFileThatHasChanged(t *testing.T) {
	s := newStandIn(t)
	s.archive("lib/libone", "/gone/lib", "")
	report := s.examine(staleArchives)
	s.write("lib/libone.la", "edited")
	if changed, err := report.Fix(); err == nil || len(changed) > 0 {
		t.Errorf("Fix changed %q, with error %v", changed, err)
	}
	s.equal("the file", s.read("lib/libone.la"), "edited")
}

func TestLostSearchDirectoriesAreNotes(t *testing.T) {
	s := newStandIn(t)
	s.archive("lib/libbase", s.path("lib"), " -L/gone/lib -lm")
	s.write("lib/pkgconfig/base.pc", "prefix="+s.dir+"\nold=/gone\nLibs: -L${prefix}/lib -L/gone/lib # -L/gone/too\nCflags: -I${old}/include\n")
	notes := []string{"note libtool-stale-path", "note pkgconfig-stale-path"}
	report := s.examine(notes...)
	s.equal("the .la file's", report.Findings()[0].GetEvidence()[0], "lib/libbase.la: -L/gone/lib")
	s.equal("the .pc file's", report.Findings()[1].GetEvidence()[0], "lib/pkgconfig/base.pc: -L/gone/lib -I/gone/include")
	if repair := s.repair(report, false, notes...); repair.Home != s.dir {
		t.Errorf("repair is %+v", repair)
	}
}
