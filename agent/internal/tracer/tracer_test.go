package tracer_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/tracer"
)

// site is a workspace and a directory of the node, in which scripts run under one method.
type site struct {
	*testing.T
	options      tracer.Options
	source, node string
	output       bytes.Buffer
	exit         sandbox.Exit
	*trace.Trace
}

// eachMethod is the contract: every test runs under both methods.
func eachMethod(t *testing.T, test func(*site)) {
	t.Helper()
	t.Parallel()
	for _, method := range []tracer.Method{tracer.Seccomp, tracer.Ptrace} {
		t.Run(string(method), func(t *testing.T) {
			top, err := filepath.EvalSymlinks(t.TempDir())
			s := &site{T: t, source: top + "/src", node: top + "/node"}
			s.options = tracer.Options{Method: method, Workspace: map[string]string{trace.Source: s.source}}
			for _, dir := range []string{s.source, s.node} {
				if err != nil || os.Mkdir(dir, 0o777) != nil {
					t.Fatal("cannot make", dir, err)
				}
			}
			test(s)
		})
	}
}

// prepare runs a script untraced.
func (s *site) prepare(script string) {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = s.source, append(os.Environ(), "NODE="+s.node)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (s *site) process(script string) sandbox.Process {
	s.output.Reset()
	return sandbox.Process{Argv: []string{"sh", "-c", script}, Dir: s.source, Output: &s.output,
		Env: []string{"PATH=" + os.Getenv("PATH"), "NODE=" + s.node, "MAKEFILES=" + s.node + "/targets.mk"}}
}

func (s *site) runProcess(ctx context.Context, p sandbox.Process) {
	s.Helper()
	err := os.WriteFile(s.node+"/targets.mk", []byte(tracer.TargetsMakefile), 0o666)
	if err == nil {
		s.exit, s.Trace, err = tracer.Run(ctx, sandbox.New(s.Context(), sandbox.Options{Disabled: true, Grace: time.Minute}), p, s.options)
	}
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) run(script string) {
	s.Helper()
	if s.runProcess(s.Context(), s.process(script)); s.Incomplete != "" {
		s.Fatalf("the trace is incomplete: %s\n%s", s.Incomplete, &s.output)
	}
}

func (s *site) accessOf(c trace.Command, path string) (found trace.Access) {
	path = strings.Replace(path, "NODE", s.node, 1)
	for _, a := range c.Accesses {
		if s.Files[a.File].Path == path {
			found = a
		}
	}
	return found
}

// expect compares how the step's own command has touched some paths, but for whether it learnt their sizes.
func (s *site) expect(want map[string]trace.How) {
	s.Helper()
	for path, how := range want {
		if got := s.accessOf(s.Commands[0], path).How &^ trace.Measure; got != how {
			s.Errorf("%s: touched as %05b, want %05b\n%s", path, got, how, &s.output)
		}
	}
}

func (s *site) command(role trace.Role, name string) trace.Command {
	s.Helper()
	i := slices.IndexFunc(s.Commands, func(c trace.Command) bool { return c.Role == role && strings.HasSuffix(c.Name, name) })
	if i < 0 {
		s.Fatalf("no command %q of role %d\n%s", name, role, &s.output)
	}
	return s.Commands[i]
}

const (
	looked  = trace.Look
	read    = trace.Look | trace.Read
	listed  = trace.Look | trace.List
	written = trace.Look | trace.Write
)

func TestEachWayToTouchAFileIsNoted(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.prepare("mkdir dir sub; touch read tested untouched appended removed moved linked mode sub/inner $NODE/header")
		s.run(`cat read $NODE/header; test -f tested; test -f missed; cat $NODE/no/such; echo dir/* >created; echo >>appended
			rm removed; mv moved target; ln linked hard; ln -s read soft; chmod +x mode; mkdir -p sub made; (cd sub; cat ../sub/./inner)`)
		s.expect(map[string]trace.How{
			"src/read": read, "NODE/header": read, "src/tested": looked, "src/missed": looked, "NODE/no/such": looked, "src/untouched": 0,
			"src/dir": listed, "src/created": written, "src/appended": read | written, "src/removed": written,
			"src/moved": read | written, "src/target": written, "src/linked": read, "src/hard": written, "src/soft": written,
			"src/mode": read | written, "src/sub": looked, "src/made": written, "src/sub/inner": read,
		})
	})
}

func TestSymlinksOnTheWayCount(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.prepare("mkdir $NODE/v1 own; touch $NODE/v1/h own/a own/b; ln -s v1 $NODE/current; ln -s $NODE/current sdk; ln -s own/a alias")
		s.run("cat sdk/h alias; ln -sf own/b alias; cat alias; exec 5<own; cat /proc/self/fd/5/c")
		s.expect(map[string]trace.How{"src/sdk": looked, "NODE/current": looked, "NODE/v1/h": read, "src/own/a": read, "src/own/b": read, "src/own/c": looked})
	})
}

func TestAMovedDirectoryTakesItsFilesAlong(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.prepare("mkdir -p old/deep; touch old/deep/file")
		s.run("cd old; mv ../old ../new; cat deep/other")
		s.expect(map[string]trace.How{"src/old/deep/file": read | listed | written, "src/new/deep/file": written, "src/new/deep/other": looked})
	})
}

func TestWhatTheKernelReadsForAnExecCounts(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.prepare(`cp /bin/sh $NODE/shell; printf '#!%s\ntrue\n' $NODE/shell >script; chmod +x script; echo >first`)
		s.run("./script; PATH=$NODE/nowhere:$PATH env true")
		s.expect(map[string]trace.How{"src/script": read, "NODE/shell": read, "NODE/nowhere/true": looked, "/etc/ld.so.cache": 0, trace.LibraryPrefix + "libc.so.6": read})
	})
}

func TestOnlyWhatWasNotThereAndIsGoneIsTemporary(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.prepare("touch delivered")
		s.run("touch scratch back; rm scratch back delivered; touch back")
		for path, want := range map[string]bool{"src/scratch": true, "src/back": false, "src/delivered": false} {
			if s.accessOf(s.Commands[0], path).Temporary != want {
				s.Errorf("%s: temporary is %v", path, !want)
			}
		}
	})
}

const makefile = `printf '%s\n' 'FLAG := $(shell cat flag)' 'all: a b sub' 'a:' '	cp in a.tmp' '	mv a.tmp a' '	cat careful$(FLAG) || true' 'b: ; false' \
	'sub: ; $(MAKE) c' 'c: ; kill -9 $$$$' 'list: ; @echo $(MAKEFILE_LIST)' >Makefile; echo 1 >flag; touch in`

func TestEachRecipeOfMakeIsACommand(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.options.Recipes, s.options.Warnings = true, true
		s.prepare(makefile)
		s.run("make -k -j2")
		a, query := s.command(trace.Recipe, "a"), s.command(trace.Query, "")
		if a.Failed || a.Target != "src/a" || !bytes.Contains(a.Printed, []byte("careful1")) || s.accessOf(a, "src/in").How&read != read || !s.accessOf(a, "src/a.tmp").Temporary {
			s.Errorf("the recipe for a is %+v", a)
		}
		if s.accessOf(query, "src/flag").How != read || s.accessOf(s.Commands[query.Parent], "src/Makefile").How != read {
			s.Error("what make and its $(shell) have read is not theirs")
		}
		c := s.command(trace.Recipe, "c")
		if !s.command(trace.Recipe, "b").Failed || !c.Failed || s.Commands[s.Commands[c.Parent].Parent].Name != "sub" || s.exit.Code != 2 {
			s.Errorf("failures are not where they belong: %+v, exit %d", c, s.exit.Code)
		}
		if s.run("make list"); strings.TrimSpace(s.output.String()) != "Makefile" {
			s.Errorf("MAKEFILE_LIST is %q", &s.output)
		}
	})
}

func TestARehearsalShowsTheRecipesAndRunsNone(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.options.Recipes = true
		s.prepare(makefile)
		s.run("make a")
		digest := s.command(trace.Recipe, "a").Digest
		s.prepare("rm a")
		s.options.DryRun = true
		s.run("make -i a")
		if _, err := os.Stat(s.source + "/a"); err == nil || s.command(trace.Recipe, "a").Digest != digest {
			s.Errorf("the recipe ran, or has another digest: %v", err)
		}
		s.prepare("echo 2 >flag")
		if s.run("make -i a"); s.command(trace.Recipe, "a").Digest == digest {
			s.Error("another command has the same digest")
		}
	})
}

func TestAGeneratorIsACommandOfItsOwn(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.prepare("echo 'cat in >out' >config.status; touch in")
		s.run("MODE=1 sh ./config.status")
		g := s.command(trace.Generator, "config.status")
		if s.accessOf(g, "src/out").How != written || g.Invocation.Dir != s.source || !slices.Contains(g.Invocation.Env, "MODE=1") {
			s.Errorf("it is %+v", g)
		}
		s.expect(map[string]trace.How{"src/in": 0})
	})
}

func TestARepositoryCountsAsTwoFiles(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.options.Repositories, s.options.Stage = []string{"src/.git"}, []string{s.node}
		s.prepare("mkdir -p .git/refs; touch .git/refs/main")
		s.run("cat .git/refs/main; touch .git/config $NODE/installed")
		s.expect(map[string]trace.How{"src/.git/HEAD": read, "src/.git/index": 0, "src/.git/config": 0, "NODE/installed": 0})
		if !s.Commands[0].Installs || s.Commands[0].Untracked != "" {
			s.Errorf("the command is %+v", s.Commands[0])
		}
	})
}

func TestExitCodesAndSignalsAreAsUntraced(t *testing.T) {
	eachMethod(t, func(s *site) {
		for script, want := range map[string]int{
			"exit 7": 7, "kill -SEGV $$": 139, "trap 'exit 3' USR1; kill -USR1 $$; exit 4": 3, "no-such-program": 127,
			"sh -c 'kill -STOP $$; exit 5' & child=$!; while kill -CONT $child 2>&-; do :; done & wait $child": 5,
			"test ! -e /proc/self/fd/6 && test ! -e /proc/self/fd/7":                                           0,
		} {
			if s.run(script); s.exit.Code != want {
				s.Errorf("%s: exit %d, want %d\n%s", script, s.exit.Code, want, &s.output)
			}
		}
	})
}

type cancelOnWrite func()

func (c cancelOnWrite) Write(p []byte) (int, error) { c(); return len(p), nil }

func TestAStepThatIsStoppedStillHasItsTrace(t *testing.T) {
	eachMethod(t, func(s *site) {
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		p := s.process("touch half; echo started; exec sleep 600")
		p.Output = cancelOnWrite(cancel)
		s.runProcess(ctx, p)
		s.expect(map[string]trace.How{"src/half": read | written})
		if s.exit.Code != 143 || len(s.exit.Processes) != 1 {
			s.Errorf("it ended as %+v", s.exit)
		}
	})
}

func TestTheEndOfAChildDoesNotFailAShellsTestForAFile(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.prepare("touch present")
		s.run("for i in $(seq 300); do true & true & test -f present || exit 1; test -f present || exit 1; done; wait")
		if s.exit.Code != 0 {
			s.Error("a test for a file has failed")
		}
	})
}

func (s *site) compile(flags, program string) {
	s.Helper()
	if err := os.WriteFile(s.source+"/main.c", []byte(program), 0o666); err != nil {
		s.Fatal(err)
	}
	s.prepare("cc -o main main.c " + flags)
}

func TestThreadsBelongToTheirProcess(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.compile("-pthread", `#include <pthread.h>
#include <unistd.h>
static void *look(void *name) { access(name, F_OK); return 0; }
int main(void) { pthread_t t; if (chdir("..")) return 1; pthread_create(&t, 0, look, "src/by-thread"); return pthread_join(t, 0); }`)
		s.options.Recipes = true
		s.prepare("echo 'all: ; ./main' >Makefile")
		s.run("make")
		if all := s.command(trace.Recipe, "all"); s.accessOf(all, "src/by-thread").How == 0 || !all.RanOwnProgram {
			s.Errorf("the recipe is %+v", all)
		}
	})
}

func TestWhatCannotBeFollowedMakesATraceIncomplete(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.compile("", "#include <unistd.h>\nint main(void) { syscall(425, 0, 0); return 0; }") // io_uring_setup, on every architecture.
		if s.runProcess(s.Context(), s.process("./main")); s.Incomplete != "main used io_uring" || s.exit.Code != 0 {
			s.Errorf("incomplete is %q, exit %d", s.Incomplete, s.exit.Code)
		}
	})
}

func TestADebuggerWorksOrEndsTheStep(t *testing.T) {
	eachMethod(t, func(s *site) {
		s.compile("", `#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) { int status; if (!fork()) return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; wait(&status); return status != 0; }`)
		s.run("./main")
		if underPtrace := s.options.Method == tracer.Ptrace; (s.Disturbed == "main uses ptrace") != underPtrace || (s.exit.Code != 0) != underPtrace {
			s.Errorf("disturbed is %q, exit %d", s.Disturbed, s.exit.Code)
		}
	})
}

func TestBothMethodsWorkInTheSandbox(t *testing.T) {
	eachMethod(t, func(s *site) {
		box := sandbox.New(s.Context(), sandbox.Options{})
		if method, err := tracer.Choose(s.Context(), box, s.options.Method); method != s.options.Method || !box.Enabled() {
			s.Errorf("got %s: %v; sandbox: %s", method, err, box.Unavailable())
		}
	})
}

func TestTheTracersOwnFailureIsNotTheStepsExitCode(t *testing.T) {
	box := sandbox.New(t.Context(), sandbox.Options{})
	for name, c := range map[string]struct {
		script, variable string
		isError          bool
	}{
		"the step exits with the same code": {"exit 126", "A=b", false},
		"the job's variable is too long":    {"true", "A=" + strings.Repeat("b", 4<<20), false},
		"the tracer cannot pass a variable": {"true", "A=\x00", true},
	} {
		p := sandbox.Process{Argv: []string{"/bin/sh", "-c", c.script}, Env: []string{c.variable}, Dir: "/", Output: io.Discard}
		if exit, _, err := tracer.Run(t.Context(), box, p, tracer.Options{Method: tracer.Seccomp}); exit.Code != 126 || (err != nil) != c.isError {
			t.Errorf("%s: got exit code %d and %v", name, exit.Code, err)
		}
	}
}
