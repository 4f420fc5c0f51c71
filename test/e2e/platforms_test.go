package e2e

import (
	"bytes"
	"cmp"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// goArchs are the architectures that are tested under qemu-user, with Go's names for them.
var goArchs = map[string]string{"ppc64le": "ppc64le", "aarch64": "arm64"}

func TestThreeArchitectures(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		leaveOut(t, "it takes an x86_64 machine")
	}
	for arch, goArch := range goArchs {
		if said, err := exec.CommandContext(t.Context(), foreignRun(), fetched("root-"+arch), "true").CombinedOutput(); err != nil {
			leaveOut(t, cmp.Or(string(bytes.TrimSpace(said)), err.Error()))
		}
		// After `make cross`, only the link is left to do.
		build := exec.CommandContext(t.Context(), "go", "build", "-o", foreignKiln(arch), "../../cli/kiln")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+goArch)
		if said, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building kiln for %s: %v\n%s", arch, err, said)
		}
	}
	runPlatformScripts(t, "architectures")
}

func TestCUDA(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(fetched("cuda/bin/nvcc")); err != nil {
		leaveOut(t, "there is no CUDA toolkit; set CUDA_HOME or install micromamba, and run make fetch")
	}
	runPlatformScripts(t, "cuda", "reuse_nvcc", "stale_cuda", "guard_cuda")
}

func TestDOCA(t *testing.T) {
	t.Parallel()
	runPlatformScripts(t, "doca")
}

func runPlatformScripts(t *testing.T, names ...string) {
	t.Helper()
	params := scriptParams("")
	for _, name := range names {
		params.Files = append(params.Files, "testdata/platforms/"+name+".txtar")
	}
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("TOOLKIT", fetched("cuda"))
		env.Setenv("EXAMPLES", inRepository("examples"))
		return setUp(env)
	}
	params.Cmds["foreign-agent"], params.Cmds["elf-machine"] = startForeignAgent, checkELFMachine
	testscript.Run(t, params)
}

// fetched returns the path of something that `make fetch` provides.
func fetched(name string) string {
	cache, _ := os.UserCacheDir() // Without one, nothing is found.
	return filepath.Join(cmp.Or(os.Getenv("KILN_TEST_TOOLS"), filepath.Join(cache, "kiln-dev")), name)
}

func inRepository(name string) string {
	path, _ := filepath.Abs("../../" + name) // It fails only without a working directory.
	return path
}

func foreignRun() string { return inRepository("deploy/dev/foreign-run") }

func foreignKiln(arch string) string { return filepath.Join(binDir, "kiln-"+arch) }

// foreign-agent ARCH NAME FLAGS... starts that architecture's kiln as an agent, among that architecture's compilers.
func startForeignAgent(ts *testscript.TestScript, _ bool, args []string) {
	arch, name, work := args[0], args[1], ts.Getenv("WORK")
	native := agentCommand(ts, work, name, args[2:])
	prefix := []string{fetched("root-" + arch), "--bind", work, "--bind", binDir, foreignKiln(arch)}
	cmd := command(ts, foreignRun(), append(prefix, native.Args[1:]...)...)
	cmd.Env = native.Env
	spawn(ts, name, cmd, func() bool { return isOnline(ts, name) })
}

// elf-machine FILE MACHINE checks a file's header.
func checkELFMachine(ts *testscript.TestScript, _ bool, args []string) {
	file, err := elf.Open(ts.MkAbs(args[0]))
	ts.Check(err)
	defer file.Close()
	if file.Machine.String() != args[1] {
		ts.Fatalf("%s is for %v, want %s", args[0], file.Machine, args[1])
	}
}
