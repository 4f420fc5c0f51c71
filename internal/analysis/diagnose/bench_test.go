package diagnose

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// busyBuild returns about a mebibyte of a verbose build that passes, with warnings in one file of four.
func busyBuild() string {
	flags := strings.Repeat("-I/scratch/ucx/src/include -Wall -Werror=implicit-function-declaration -DUCT_ERROR_HANDLING=1 ", 4)
	var log strings.Builder
	for i := 0; log.Len() < 1<<20; i++ {
		name := fmt.Sprintf("endpoint_%d", i)
		fmt.Fprintf(&log, "checking for %s... yes\nmake[3]: Entering directory '/scratch/ucx/src/%[1]s'\n  CC       %[1]s.lo\n", name)
		fmt.Fprintf(&log, "/bin/bash ../../libtool  --tag=CC   --mode=compile gcc %s -c -o %s.lo %[2]s.c\n", flags, name)
		fmt.Fprintf(&log, "libtool: compile:  gcc %s -c %s.c  -fPIC -DPIC -o .libs/%[2]s.o\n", flags, name)
		fmt.Fprintf(&log, "mv -f .deps/%s.Tpo .deps/%[1]s.Plo\ncopying selected object files to avoid basename conflicts...\n", name)
		if i%4 == 0 {
			fmt.Fprintf(&log, "%s.c: In function ‘send’:\n\x1b[01m\x1b[K%[1]s.c:%d:9:\x1b[m\x1b[K warning: unused variable ‘last_error’ [-Wunused-variable]\n", name, i)
			log.WriteString("  106 |     fprintf(stderr, \"error: peer %d failed\\n\", rc);\n      |         ^~~~~~~~~~\n")
		}
		if i%50 == 0 {
			log.WriteString("rm: cannot remove 'stamp': No such file or directory\nmake[3]: [Makefile:3: stamp] Error 1 (ignored)\n")
		}
		fmt.Fprintf(&log, "make[3]: Leaving directory '/scratch/ucx/src/%s'\n", name)
	}
	return log.String()
}

func gibibyteOf(block, end string) (io.Reader, int64) {
	var parts []io.Reader
	for range 1 << 30 / len(block) {
		parts = append(parts, strings.NewReader(block))
	}
	return io.MultiReader(append(parts, strings.NewReader(end))...), int64(len(parts) * len(block))
}

func BenchmarkExplain(b *testing.B) {
	var warnings, stamped, unknown strings.Builder
	for i := range 8000 {
		fmt.Fprintf(&warnings, "a%d.c: In function ‘send’:\na%[1]d.c:7:9: warning: unused variable ‘rc’ [-Wunused-variable]\n    7 |   int rc;\n      |       ^~\n", i)
		fmt.Fprintf(&unknown, "rank %d of the module test has sent its part of the file to the next node, and waits for the library\n", i)
	}
	for line := range strings.Lines(busyBuild()) {
		stamped.WriteString("2025-11-14T10:29:00.1064620Z " + line)
	}
	for _, c := range []struct{ name, block string }{
		{"build", busyBuild()}, {"timestamps", stamped.String()}, {"only-warnings", warnings.String()}, {"unknown-lines", unknown.String()},
		{"one-line", strings.Repeat("x", 1<<20)},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				log, size := gibibyteOf(c.block, "\n/usr/bin/ld: cannot find -lnuma\nmake: *** [Makefile:9: all] Error 1\n")
				b.SetBytes(size)
				findings, err := Explain(log, Options{})
				if err != nil || len(findings) != 1 || findings[0].GetKind() != finding.LibraryMissing {
					b.Fatalf("got %v, %v", findings, err)
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
		})
	}
}
