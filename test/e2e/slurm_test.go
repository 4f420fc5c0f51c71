package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestSlurm(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		leaveOut(t, "Slurm's daemons need root")
	}
	if _, err := os.Stat("/usr/sbin/slurmctld"); err != nil {
		leaveOut(t, "the package slurm-wlm is not installed")
	}
	conf := startSlurm(t)
	params := scriptParams("testdata/slurm")
	params.Cmds["pool"] = startPool
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("SLURM_CONF", conf)
		env.Setenv("SLURM_DIR", filepath.Dir(conf))
		return setUp(env)
	}
	testscript.Run(t, params)
}

// startSlurm runs a real cluster of two nodes until the test ends, and returns its configuration file.
func startSlurm(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "kiln-slurm") //nolint:usetesting // The path must be short, and open to another user.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	lab := func(verb string) {
		if out, err := exec.Command("../../deploy/dev/slurm", verb, dir).CombinedOutput(); err != nil { //nolint:noctx // It has limits of its own.
			t.Fatalf("slurm %s: %v\n%s", verb, err, out)
		}
	}
	t.Cleanup(func() { lab("down") })
	lab("up")
	return filepath.Join(dir, "slurm.conf")
}

// pool NAME FILE starts a process of the pool hpc, as an ordinary user whose home is $POOL_HOME. Variables in FILE are expanded.
func startPool(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	if ts.Getenv("POOL_HOME") == "" {
		ts.Setenv("POOL_HOME", dirOfNobody(ts))
	}
	home := ts.Getenv("POOL_HOME")
	config := filepath.Join(home, name+".yaml")
	ts.Check(os.WriteFile(config, []byte(os.Expand(ts.ReadFile(args[1]), ts.Getenv)), 0o644))
	token, err := kiln(ts, "token", "create", "--role", "pool", "--name", name, "--user", "hpc").Output()
	ts.Check(err)
	cmd := kiln(ts, "pool", "--config", config)
	cmd.Env = append(cmd.Env, "KILN_TOKEN="+string(bytes.TrimSpace(token)), "KILN_HOME=", "HOME="+home, "SLURM_CONF="+ts.Getenv("SLURM_CONF"),
		"SQUEUE_STATES=failed", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	log := filepath.Join(ts.Getenv("WORK"), name+".log")
	spawn(ts, name, cmd, func() bool { return strings.Contains(ts.ReadFile(log), "pool open") })
}
