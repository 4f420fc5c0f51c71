package sdk

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/recipe"
)

const projects = "../../../test/e2e/testdata/projects/"

// bench builds against a stand-in with the real tools.
type bench struct {
	*standIn
	work string
}

func newBench(t *testing.T) *bench {
	t.Helper()
	b := &bench{newStandIn(t), t.TempDir()}
	var err error
	b.host.Arch, err = recipe.Arch(runtime.GOARCH)
	b.must(err)
	return b
}

func (b *bench) prepare(project string) {
	b.must(os.CopyFS(b.work, os.DirFS(projects+project)))
	b.succeed(Repair{Home: b.dir}, `sh make-sdk.sh "$SDK_HOME" && sh autogen.sh`)
}

// run runs a script as a job would with the repair: in a sandbox if that has something to mount.
func (b *bench) run(repair Repair, script string) (output string, passed bool) {
	box := sandbox.New(b.Context(), sandbox.Options{Disabled: len(repair.Overlays) == 0})
	if len(repair.Overlays) > 0 && !box.Enabled() {
		b.Fatal(box.Unavailable())
	}
	var said bytes.Buffer
	process := sandbox.Process{
		Argv: []string{"sh", "-ec", script}, Dir: b.work, Output: &said, Shared: []string{b.dir},
		Env:   []string{"PATH=" + os.Getenv("PATH"), "SDK_HOME=" + repair.Home, "TMPDIR=" + b.work},
		Binds: []sandbox.Bind{{From: b.work, To: b.work, Writable: true}},
	}
	for _, overlay := range repair.Overlays {
		process.Binds = append(process.Binds, sandbox.Bind{From: overlay.From, To: overlay.To})
	}
	for _, path := range repair.SearchPaths {
		process.Env = append(process.Env, path.Variable+"="+strings.Join(path.Dirs, ":"))
	}
	exit, err := box.Run(b.Context(), process)
	if err != nil {
		b.Fatalf("%v\n%s", err, &said)
	}
	return said.String(), exit.Code == 0
}

func (b *bench) succeed(repair Repair, script string) string {
	b.Helper()
	output, passed := b.run(repair, script)
	if !passed {
		b.Fatalf("%s failed:\n%s", script, output)
	}
	return output
}

func (b *bench) failWith(script, message string) {
	b.Helper()
	if output, passed := b.run(Repair{Home: b.dir}, script); passed || !strings.Contains(output, message) {
		b.Fatalf("%s did not fail with %q:\n%s", script, message, output)
	}
}

func TestBuildAgainstStaleArchives(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.prepare("stale-la")
	// A second stale file, which the first names, and which libtool must therefore read too.
	b.succeed(Repair{Home: b.dir}, `cd "$SDK_HOME"; mkdir -p base/lib
		echo 'int base;' | cc -shared -fPIC -x c - -o base/lib/libbase.so
		sed -i "s|^dependency_libs='|& /gone/base/lib/libbase.la|" lib/libcourier.la`)
	b.write("base/lib/libbase.la", archiveText("libbase", "/gone/base/lib", " /gone/libz.la"))
	const configure, build = `./configure -C --with-hpcx="$SDK_HOME"; `, `make clean; make; make install DESTDIR="$PWD/stage"`
	b.failWith(configure+build, "is not a valid libtool archive")

	report := b.examine(staleArchives)
	mounted := b.repair(report, true, repairedArchives)
	b.succeed(mounted, build)
	b.succeed(b.repair(report, false, repairedArchives), configure+build)
	_, err := report.Fix()
	b.must(err)
	b.equal("the fixed file", b.read("lib/libcourier.la"), b.overlaid(mounted, "lib/libcourier.la"))
}

func TestBuildAgainstMultiarchLibraries(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.prepare("multiarch")
	const build = `./configure --with-doca="$SDK_HOME"; make; pkg-config --exists doca-ferry; ldd .libs/libharbor.so`
	b.failWith(build, "no usable SDK")
	b.contains(b.succeed(b.repair(b.examine(oddLibdir), true, oddLibdir), build), "libdoca_ferry.so.2 => "+b.dir)
}

func TestProgramStartsWithTheStubDriver(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.succeed(Repair{Home: b.dir}, `mkdir -p "$SDK_HOME/lib64/stubs"
		echo 'int cuInit(int f) { return 34; }' | cc -shared -fPIC -Wl,-soname,libcuda.so.1 -x c - -o "$SDK_HOME/lib64/stubs/libcuda.so"
		echo 'int cuInit(int); int main(void) { return cuInit(0) != 34; }' > conftest.c`)
	output := b.succeed(b.repair(b.examine(stubOnly), true, stubOnly), "cc conftest.c -lcuda -o conftest; ./conftest; readelf -d conftest")
	if b.contains(output, "libcuda.so.1"); strings.Contains(output, "PATH)") {
		t.Errorf("the program has a run path:\n%s", output)
	}
}
