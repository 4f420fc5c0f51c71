package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kiln/kiln/test/kilnbinary"
)

var (
	binaryFlag    = flag.String("kiln", "", "test this `binary`, such as a release's, and build none")
	keepGoingFlag = flag.Bool("keep-going", false, "run a script on after a failure, to see all of its cases that fail")
)

// binDir holds the kiln under test.
var binDir string

// racedDir holds one with the race detector, if the tests have it. Coordinators always run that one.
// It slows every traced step down, so agents and clients run it only in the scripts that ask for it.
func racedDir() string { return filepath.Join(binDir, "raced") }

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := withBinary(m.Run)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func withBinary(run func() int) (code int, err error) {
	if binDir, err = os.MkdirTemp("", "kiln-e2e"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(binDir)
	err = installKiln(binDir, false)
	if err == nil {
		err = installKiln(racedDir(), kilnbinary.RaceEnabled())
	}
	if err != nil {
		return 0, err
	}
	if err := os.Chmod(binDir, 0o755); err != nil { // An agent runs it as another user.
		return 0, err
	}
	return run(), nil
}

// installKiln puts the binary of -kiln into dir, or else builds one.
func installKiln(dir string, race bool) error {
	if *binaryFlag != "" {
		return copyProgram(filepath.Join(dir, "kiln"), *binaryFlag)
	}
	return kilnbinary.Build(context.Background(), dir, race)
}

func copyProgram(to, from string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return file{"*", string(program)}.create(to)
}

// raced [agents] has a script's agents run with the race detector. Without the word, so do its clients and its local farm.
func raced(ts *testscript.TestScript, _ bool, args []string) {
	labOf(ts).agentDir = racedDir()
	if len(args) == 0 {
		ts.Setenv("PATH", racedDir()+":"+ts.Getenv("PATH"))
		labOf(ts).clientDir = racedDir()
	}
}

func TestScripts(t *testing.T) { testscript.Run(t, scriptParams("testdata/script")) }

func TestScriptsAsRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		leaveOut(t, "it takes root to change the user of an agent")
	}
	testscript.Run(t, scriptParams("testdata/root"))
}

func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		ContinueOnError:     *keepGoingFlag,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "await": await, "job": checkJob, "steps": checkSteps, "capture": capture,
			"project": project, "commit": commit, "replace": replace, "terminal": terminal,
			"screen": screen, "raced": raced, "scrape": scrape, "forge": forge, "hook": hook,
			"warm-up": warmUp, "same-as-clean": sameAsClean,
			"server": startServer, "agent": startAgent, "stop-daemon": stopDaemon, "kill-daemon": killDaemon, "freeze-daemon": freezeDaemon,
			"sshd": startSSHD,
		},
	}
}

func setUp(env *testscript.Env) error {
	projects, err := filepath.Abs("testdata/projects")
	if err != nil {
		return err
	}
	// An agent that is started as root becomes another user, and would otherwise see only the paths that it was given.
	for dir := filepath.Dir(env.WorkDir); strings.HasPrefix(dir, os.TempDir()+"/"); dir = filepath.Dir(dir) {
		if err := os.Chmod(dir, 0o711); err != nil {
			return err
		}
	}
	races := filepath.Join(env.WorkDir, ".race")
	env.Vars = append(env.Vars,
		"PATH="+binDir+":/usr/local/bin:/usr/bin:/bin:/usr/sbin", "KILN_HOME="+filepath.Join(env.WorkDir, ".kiln"),
		"PROJECTS="+projects, "LC_ALL=C",
		"GORACE=atexit_sleep_ms=0 log_path="+races,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=init.defaultBranch", "GIT_CONFIG_VALUE_0=main",
		"GIT_CONFIG_KEY_1=protocol.file.allow", "GIT_CONFIG_VALUE_1=always",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	l := &lab{daemons: map[string]*daemon{}, clientDir: binDir, agentDir: binDir}
	env.Values[labKey{}] = l
	env.Defer(func() {
		l.close()
		stop := exec.Command(filepath.Join(binDir, "kiln"), "local", "stop") //nolint:noctx // It has a limit of its own.
		stop.Env = env.Vars
		_ = stop.Run()
		if reports, _ := filepath.Glob(races + ".*"); len(reports) > 0 {
			report, _ := os.ReadFile(reports[0])
			env.T().Fatal(string(report))
		}
	})
	return nil
}
