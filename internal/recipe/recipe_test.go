package recipe

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var autotoolsProject = &kilnv1.Project{Name: "project", System: Autotools}

func expandText(text string, overrides *kilnv1.Overrides) ([]Job, error) {
	parsed, err := Parse(FileName, []byte(text), DefaultMaxBytes)
	if err != nil {
		return nil, err
	}
	return parsed.Expand(autotoolsProject, overrides, DefaultMaxJobs)
}

func mustExpand(t *testing.T, text string, overrides *kilnv1.Overrides) []Job {
	t.Helper()
	jobs, err := expandText(text, overrides)
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

const cleanRecipe = `name: transport
configure: [--enable-mt, "--with-tls=cuda,nccl"]
env: {CFLAGS: -O2, LEVEL: "010"}
steps: [configure, make, smoke]
commands: {smoke: ./smoke}
artifacts: ["*.log"]
timeout: 1h30m
network: true
targets:
  gpu:
    arch: x86_64
    sdks: {cuda: "12.10"}
    labels: {bluefield: "3"}
    configure: ["--with-cuda=${CUDA_HOME}"]
    artifacts: [core]
`

func TestTargetIsLaidOverTheTopLevel(t *testing.T) {
	want := []Job{{
		Name: "gpu", Target: "gpu",
		Requirements: &kilnv1.Requirements{Arch: "x86_64", Labels: map[string]string{"bluefield": "3"}, Sdks: []*kilnv1.SdkRequirement{{Name: "cuda", Version: "12.10"}}},
		Spec: &kilnv1.JobSpec{
			RecipeName: "transport", System: Autotools, Prefix: "/opt/kiln/transport", Network: true, Timeout: &durationpb.Duration{Seconds: 5400},
			Steps:         []*kilnv1.StepSpec{{Name: "configure"}, {Name: "make"}, {Name: "smoke", Command: "./smoke"}},
			ConfigureArgs: []string{"--enable-mt", "--with-tls=cuda,nccl", "--with-cuda=${CUDA_HOME}"},
			Env:           []*kilnv1.Variable{{Name: "CFLAGS", Value: "-O2"}, {Name: "LEVEL", Value: "010"}},
			Artifacts:     []string{"core"},
		},
	}}
	if diff := cmp.Diff(want, mustExpand(t, cleanRecipe, nil), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestRecipesAsPeopleWriteThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanRecipe)
	edited := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanRecipe) }
	for name, text := range map[string]string{
		"CRLF":                 edited("\n", "\r\n"),
		"BOM":                  "\ufeff" + cleanRecipe,
		"UTF-16":               utf16,
		"comments and markers": "# ours\n---\n" + edited("\n", " # why\n") + "...\n",
		"unquoted numbers":     edited(`"12.10"`, "12.10", `"3"`, "3", `"010"`, "010"),
		"amd64":                edited("x86_64", "AMD64"),
		"strings for lists":    edited(`[--enable-mt, "--with-tls=cuda,nccl"]`, `--enable-mt '--with-tls=cuda,nccl'`, "[configure, make, smoke]", "configure, make smoke", "[core]", "core"),
		"continued lines":      edited(`[--enable-mt, "--with-tls=cuda,nccl"]`, "|\n  --enable-mt \\\n  --with-tls=cuda,nccl"),
		"folded lines":         edited(`[--enable-mt, "--with-tls=cuda,nccl"]`, "--enable-mt \\\n  --with-tls=cuda,nccl"),
		"list for a map":       edited(`{CFLAGS: -O2, LEVEL: "010"}`, "[CFLAGS=-O2, LEVEL=010]", `{cuda: "12.10"}`, "[CUDA=12.10]"),
		"other spellings":      edited("true", "yes", "1h30m", "90 min"),
		"empty keys":           cleanRecipe + "    make:\n    env:\n",
		"anchors": ".gpu: &gpu {arch: x86_64, labels: {other: 1}}\nx-flags: &flags [--enable-mt]\n" +
			edited("arch: x86_64", "<<: *gpu", "[--enable-mt,", "[*flags,"),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(mustExpand(t, cleanRecipe, nil), mustExpand(t, text, nil), protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWrongRecipesGetFileLineAndCause(t *testing.T) {
	for _, c := range []struct{ text, cause string }{
		{"configur: [--a]", `the nearest valid key is "configure"`},
		{"target: {}", `the nearest valid key is "targets"`},
		{"targets: {a: {archs: x}}", `the nearest valid key is "arch"`},
		{"targets: {a: {name: b}}", "belongs at the top level"},
		{"targets: {../a: {}}", "is not a name"},
		{"targets: [a, b]", "must be a map"},
		{"name: again", "set twice, first on line 1"},
		{"configure: [--with-tls=cuda,nccl]", `quote it: "--with-tls=cuda,nccl"`},
		{"configure: [--with-tls=cuda, nccl]", "quote it"},
		{"make: [LDFLAGS=-Wl,--as-needed]", "quote it"},
		{"env: {LDFLAGS: -Wl,-z}", `quote it: "-Wl,-z"`},
		{"configure: [--with-cuda=${CUDA_HOME}]", "quote a word that holds ${VAR}"},
		{"configure: --a 'b", "close the quote"},
		{"sdks: {cuda: >=13}", "quote a value that starts with >"},
		{"artifacts: [*.log]", "quote a value that starts with > or *"},
		{"sdks: {cuda: latest}", "is not a version"},
		{"\tmake: [a]", "not tabs"},
		{"setup: [echo a: b]", "quote text that holds a colon"},
		{"arch: sparc", "is not an architecture"},
		{"system: no-such-system", "is not a build system"},
		{"timeout: 30", "with its unit"},
		{"memory: 16000000", "with its unit"},
		{"network: maybe", "true or false"},
		{"prefix: opt", "not an absolute path"},
		{"build_dir: ../out", "leads out of the tree"},
		{"artifacts: /etc/passwd", "leads out of the tree"},
		{"env: {A-B: c}", "not the name of a variable"},
		{"steps: [make, instal]", `did you mean "install"`},
		{"steps: [make, make]", "twice"},
		{"commands: {make: }", "is empty"},
		{`env: {PATH: "/x:$PATH"}`, "write ${PATH}"},
		{"configure: --with-cuda=$CUDA_HOME", "write ${CUDA_HOME}"},
		{"make: [-j 4]", "write -j, 4"},
		{"expect: {define: [A]}", `the nearest valid key is "defines"`},
		{"expect: {defines: [-DA]}", "is not a macro"},
		{"audit: false", "leave it out of steps"},
		{`audit: {allow: ["Ring::operator[]*"]}`, `cannot allow "Ring::operator[]*"`},
		{"targets: {a: {steps: make, expect: {files: bin/x}}}", "there is no install step"},
		{"git: all", "head, or full"},
		{"modules: --force gcc", "is not a module"},
		{"os: rhel>=8", "is not the name of one"},
		{"compiler: gcc-12", "is not a family"},
		{"compiler: {gcc: new}", "is not a version"},
		{"gpus: 4090", `"4090:1"`},
		{"gpus: a100:0", "must be a count"},
		{"gpus: -1", "must be a count"},
		{"rdma: mlx5_0", "a count of devices"},
		{"# caf\xe9", "UTF-8"},
	} {
		t.Run(c.text, func(t *testing.T) {
			_, err := expandText("name: x\n"+c.text+"\n", nil)
			if err == nil || !strings.HasPrefix(err.Error(), "kiln.yaml:2: ") || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want line 2 and %q", err, c.cause)
			}
		})
	}
}

func TestArgumentsThatOnlyLookCut(t *testing.T) {
	want := []string{"--a=1", "--b", "V=1", "CC=gcc", "-DX=1", "-DY=2", "--host", "power"}
	jobs := mustExpand(t, "configure: [--a=1,--b,V=1,CC=gcc,-DX=1,-DY=2, --host, power]", nil)
	if diff := cmp.Diff(want, jobs[0].Spec.GetConfigureArgs()); diff != "" {
		t.Error(diff)
	}
}

func TestWhichJobsThereAre(t *testing.T) {
	const targets = `targets:
  x86: {arch: x86_64, sdks: {cuda: ["12.4", ">=13"], doca: 2.7}}
  power: {arch: ppc64le}
  any:
  extra: {default: false}`
	for _, c := range []struct {
		text      string
		overrides *kilnv1.Overrides
		want      string
	}{
		{"", nil, "default"},
		{targets, nil, "x86+cuda-12.4 x86+cuda->=13 power any"},
		{targets, &kilnv1.Overrides{Targets: []string{"x86", "e*"}}, "x86+cuda-12.4 x86+cuda->=13 extra"},
		{targets, &kilnv1.Overrides{Targets: []string{"x86+cuda-12.4"}}, "x86+cuda-12.4"},
		{targets, &kilnv1.Overrides{Arches: []string{"ppc64el"}}, "power any"},
		{"compiler: {gcc: 12}\nos: rhel-8", nil, "default"},
		{"compiler: [gcc, clang>=15]\nos: [rhel-8]", nil, "default+rhel-8+gcc default+rhel-8+clang->=15"},
		{"compiler: {gcc: [11, 12]}\nsdks: {cuda: [12, 13]}", nil, "default+gcc-11+cuda-12 default+gcc-11+cuda-13 default+gcc-12+cuda-12 default+gcc-12+cuda-13"},
		{"arch: x86_64", &kilnv1.Overrides{Arches: []string{"arm64", "ppc64le"}}, "default+aarch64 default+ppc64le"},
		{"", &kilnv1.Overrides{Sdks: []*kilnv1.SdkRequirement{ParseSDK("cuda=12"), ParseSDK("cuda>=13")}}, "default+cuda-12 default+cuda->=13"},
	} {
		var names []string
		for _, job := range mustExpand(t, c.text, c.overrides) {
			names = append(names, job.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%v: got %s, want %s", c.overrides, got, c.want)
		}
	}
}

func TestWhatATargetAsksOfANode(t *testing.T) {
	const top = "gpus: v100\ncompiler: clang\ntargets:\n  a:\n    compiler: []\n    "
	for text, want := range map[string]*kilnv1.Requirements{
		"gpus: 2":                        {Gpus: 2},
		"gpus: A100:2":                   {Gpus: 2, GpuModel: "a100"},
		"gpus: RTX 4090":                 {Gpus: 1, GpuModel: "rtx 4090"},
		"gpus: 0\n    rdma: true":        {RdmaDevices: 1},
		"gpus: no\n    os: RHEL 8":       {Os: "rhel-8"},
		"exclusive: true\n    rdma: 2":   {Gpus: 1, GpuModel: "v100", RdmaDevices: 2, Exclusive: true},
		"gpus: 0\n    modules: gcc/12 x": {Capabilities: []string{kilnv1.CapModules}},
		"gpus: 0\n  b: {gpus: 0, compiler: {GCC: '>=9'}}": {
			Compiler: &kilnv1.SdkRequirement{Name: "gcc", Version: ">=9"}},
	} {
		jobs := mustExpand(t, top+text, nil)
		if diff := cmp.Diff(want, jobs[len(jobs)-1].Requirements, protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestEachCellHasItsOwnSDKs(t *testing.T) {
	for _, job := range mustExpand(t, "sdks: {a: [1, 2], b: [3], c: [4], d: [5, 6], e: [7]}", nil) {
		name := "default"
		for _, sdk := range job.Requirements.GetSdks() {
			name += "+" + sdk.GetName() + "-" + sdk.GetVersion()
		}
		if name != job.Name {
			t.Errorf("%s requires %s", job.Name, name)
		}
	}
}

func TestCommandsThatNoStepsListAreRun(t *testing.T) {
	jobs := mustExpand(t, "commands: {smoke: a, gpu: b, bench: c}\ntargets: {a: {}, b: {steps: [make, gpu]}}", nil)
	if got := strings.Join(StepNames(jobs[0].Spec), " "); !strings.HasPrefix(got, "autogen configure make install") || !strings.HasSuffix(got, " smoke bench") || strings.Contains(got, "gpu") {
		t.Errorf("the steps are %s", got)
	}
}

func TestUntilCheckRunsTheTests(t *testing.T) {
	if steps := StepNames(mustExpand(t, "", &kilnv1.Overrides{Until: StepCheck})[0].Spec); !slices.Contains(steps, StepCheck) {
		t.Errorf("the steps are %s", steps)
	}
}

func TestLimits(t *testing.T) {
	laughs := "x-0: &a0 [lol]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	versions := strings.Repeat("1, ", 100)
	for text, limit := range map[string]string{
		strings.Repeat("# padding\n", 200_000): "1.0 MiB",
		laughs:                                 "1.0 MiB",
		"make: &self [*self]":                  "1.0 MiB",
		fmt.Sprintf("sdks: {a: [%s], b: [%[1]s], c: [%[1]s], d: [%[1]s]}", versions): "256 jobs",
	} {
		if _, err := expandText(text, nil); err == nil || !strings.Contains(err.Error(), limit) {
			t.Errorf("%.40q: got %v, want the limit of %s", text, err, limit)
		}
	}
}

func files(pairs ...string) fstest.MapFS {
	tree := fstest.MapFS{}
	for pair := range slices.Chunk(pairs, 2) {
		tree[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return tree
}

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		tree         fstest.MapFS
		system, name string
	}{
		{files("configure.ac", "dnl AC_INIT([no], [1])\r\nAC_INIT([Open MPI],\r\n [5])", "Makefile", ""), Autotools, "open-mpi"},
		{files("configure.ac", "AC_INIT(ucx, 1)"), Autotools, "ucx"},
		{files("configure.ac", "AC_INIT([long_name], [1])", "config/found.m4", "m4_define([long_name], [Open MPI])"), Autotools, "open-mpi"},
		{files("configure", "PACKAGE_NAME='hwloc'\n"), Autotools, "hwloc"},
		{files("CMakeLists.txt", "PROJECT (\n Grid VERSION 1)"), CMake, "grid"},
		{files("CMakeLists.txt", "project(${NAME})"), CMake, "my-dir"},
		{files("meson.build", "project(\n'DOCA_SAMPLE', 'c')"), Meson, "doca_sample"},
		{files("makefile", ""), Make, "my-dir"},
		{files("README", ""), "", "my-dir"},
	} {
		if got := Detect(c.tree, "My dir!"); got.GetSystem() != c.system || got.GetName() != c.name {
			t.Errorf("got %v, want %s and %s", got, c.system, c.name)
		}
	}
}

func TestStarterIsValidWithItsCommentsTakenUp(t *testing.T) {
	tree := files("configure.ac", "AC_INIT([ucx], [1])", "config/m4/cuda.m4", "AC_ARG_WITH([cuda], [])", "contrib/configure-devel", "")
	var text bytes.Buffer
	if err := WriteStarter(&text, tree, Detect(tree, "dir")); err != nil {
		t.Fatal(err)
	}
	if jobs := mustExpand(t, text.String(), nil); len(jobs) != 2 || jobs[1].Spec.GetConfigureArgs()[0] != "--with-cuda=${CUDA_HOME}" {
		t.Errorf("no CUDA target in:\n%s", &text)
	}
	all := regexp.MustCompile(`(?m)^( *)# ( *[a-z_0-9]+:)`).ReplaceAllString(text.String(), "$1$2")
	if jobs := mustExpand(t, all, nil); len(jobs) != 4 || jobs[0].Spec.GetConfigureScript() != "contrib/configure-devel" {
		t.Errorf("got %v of:\n%s", jobs, all)
	}
}

func FuzzRecipe(f *testing.F) {
	f.Add(cleanRecipe)
	f.Add("x-a: &a {env: [A=1], sdks: [cuda>=1]}\ntargets: {t: {<<: [*a], arch: [arm64]}}")
	f.Fuzz(func(t *testing.T, text string) {
		jobs, err := expandText(text, nil)
		if _, explained := errors.AsType[*Error](err); err != nil && !explained {
			t.Fatalf("an error that is not a recipe's: %v", err)
		}
		for _, job := range jobs {
			if !filepath.IsLocal(job.Name) || strings.Contains(job.Name, "/") || !filepath.IsAbs(job.Spec.GetPrefix()) {
				t.Fatalf("an unsafe job: %v", job)
			}
			if _, err := proto.Marshal(job.Spec); err != nil {
				t.Fatal(err)
			}
		}
	})
}
