//go:build linux

package elfcheck

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"
)

func TestNothingOutsideTheTreeIsFollowed(t *testing.T) {
	s := newSite(t)
	outside := s.library("outside/liboutside.so", definesHelper)
	s.library("outside/broken.so", "int absent(void); int f(void) { return absent(); }")
	s.link("tree/lib/liboutside.so", outside)
	s.link("tree/relative", "../outside")
	s.link("tree/absolute", s.path("outside"))
	s.link("tree/loop", "loop")
	s.link("alias", "tree")
	s.must(syscall.Mkfifo(s.path("tree/lib/libpipe.so"), 0o666))
	s.must(syscall.Mkfifo(s.path("pipes/liboutside.so"), 0o666))
	runPath := "$ORIGIN:$ORIGIN/../relative:$ORIGIN/../loop:" + s.path("tree/absolute") + ":" + s.path("alias/lib") + ":" + s.path("pipes")
	s.library("tree/lib/plugin.so", callsHelper, outside, "-Wl,-rpath,"+runPath)
	report := s.audit(Options{}, "note shared-library-missing liboutside.so")
	s.resolves(report, "lib/plugin.so", "liboutside.so", "")
	if report.Files != 1 {
		t.Errorf("read %d files, want 1", report.Files)
	}
}

func TestFindingsArePrintable(t *testing.T) {
	s := newSite(t)
	s.library("built.so", "int "+strings.Repeat("x", 5000)+"(void); int f(void) { return "+strings.Repeat("x", 5000)+"(); }")
	s.write("tree/\xff\x1b[2J/plugin.so", string(s.read("built.so")))
	f := s.audit(Options{}, "error unresolved-symbol "+strings.Repeat("x", longestName)+"...").Findings[0]
	if data, err := proto.Marshal(f); err != nil || len(data) > 5000 || f.GetFile() != "??[2J/plugin.so" {
		t.Errorf("finding of %d bytes for %q: %v", len(data), f.GetFile(), err)
	}
}

func TestTruncatedFileIsAWarning(t *testing.T) {
	s := newSite(t)
	s.library("whole.so", definesHelper)
	s.write("tree/cut.so", string(s.read("whole.so")[:700]))
	s.audit(Options{}, "warning unknown cut.so")
}

func TestOversizedTableIsRefusedUnread(t *testing.T) {
	s := newSite(t)
	s.library("whole.so", definesHelper)
	data := s.read("whole.so")
	m := openImage(bytes.NewReader(data), int64(len(data)))
	segment, _ := m.segment(elf.PT_DYNAMIC)
	for i, entry := range m.dynamic {
		if elf.DynTag(entry.Tag) == elf.DT_STRSZ {
			binary.LittleEndian.PutUint64(data[int(segment.Off)+16*i+8:], 1<<40)
		}
	}
	m = openImage(bytes.NewReader(data), 1<<41) // As a sparse file can claim to be.
	o, err := readObject(m)
	s.must(err)
	if _, err := readSymbols(m, o); !errors.Is(err, errOversized) {
		t.Errorf("error is %v, want %v", err, errOversized)
	}
}

func TestNoVerdict(t *testing.T) {
	s := newSite(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Tree(cancelled, s.dir, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: error is %v", err)
	}
	for dir, opts := range map[string]Options{
		s.path("absent"): {}, s.write("file", ""): {}, s.dir: {Arch: "vax"}, s.dir + "/.": {Allow: []string{"["}},
	} {
		if _, err := Tree(t.Context(), dir, opts); err == nil {
			t.Errorf("no error for %s with %+v", dir, opts)
		}
	}
}

func FuzzReadELF(f *testing.F) {
	for arch := range architectures {
		s := newSite(f).cross(arch)
		small := "-Wl,-s,-z,max-page-size=16,-z,norelro"
		library := s.library("library", definesHelper+"int counter;", small, s.versions("V1 { helper; counter; };"))
		s.library("plugin++", "int helper(int); int start() { return helper(1); }", small, library, "-Wl,--hash-style=gnu,-rpath,$ORIGIN")
		s.compile("program", "extern int counter; int _start(void) { return counter; }", small, "-fno-pic", "-no-pie", library)
		for _, name := range []string{"library", "plugin++", "program"} {
			f.Add(s.read(name))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m := openImage(bytes.NewReader(data), int64(len(data)))
		o, err := readObject(m)
		if err != nil {
			return
		}
		table, err := readSymbols(m, o)
		if err != nil {
			return
		}
		if count := len(table.imports) + len(table.exports); count*elf.Sym64Size > len(data) {
			t.Errorf("%d symbols from %d bytes", count, len(data))
		}
		for _, export := range table.exports {
			if !table.provides(symbol{name: export.name}) {
				t.Errorf("export %q is not found", export.name)
			}
		}
		for _, wanted := range table.imports {
			if near, _ := nearest(wanted.name, table); near.name == wanted.name || len(readable(wanted.name)) > max(len(wanted.name), 2*longestDemangled) {
				t.Errorf("%q is suggested for itself, or demangles without bound", wanted.name)
			}
		}
	})
}
