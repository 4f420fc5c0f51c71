package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kiln/kiln/internal/transport"
	"github.com/kiln/kiln/test/forgetest"
)

// lab is the daemons of one script.
type lab struct {
	// clientDir and agentDir hold the kiln that the script's clients and agents run.
	clientDir, agentDir string
	daemons             map[string]*daemon
	scratch             []string
	screen              *userScreen
	forge               *forgetest.Server
	browser             *browser
	// networks has the pid of a process in each of the script's network namespaces.
	networks []string
	// referee makes the clean builds of same-as-clean.
	referee user
}

type labKey struct{}

type daemon struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func labOf(ts *testscript.TestScript) *lab {
	l, _ := ts.Value(labKey{}).(*lab)
	return l
}

func (l *lab) close() {
	for _, d := range l.daemons {
		d.end(syscall.SIGKILL)
	}
	for _, dir := range l.scratch {
		_ = os.RemoveAll(dir)
	}
}

func (d *daemon) end(signal syscall.Signal) {
	_ = d.cmd.Process.Signal(signal)
	<-d.exited
}

// command has those of the script's variables that a daemon or a client needs.
func command(ts *testscript.TestScript, path string, args ...string) *exec.Cmd {
	cmd := &exec.Cmd{Path: path, Args: append([]string{path}, args...), Dir: ts.MkAbs(".")}
	for _, name := range []string{"PATH", "HOME", "GORACE", "KILN_HOME", "KILN_TOKEN", "KILN_SLOTS", "CUDA_HOME", "NO_COLOR", "CI"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	return cmd
}

func kiln(ts *testscript.TestScript, args ...string) *exec.Cmd {
	return command(ts, filepath.Join(labOf(ts).clientDir, "kiln"), args...)
}

// spawn starts a daemon, whose messages go to $WORK/NAME.log, and waits until it is ready.
func spawn(ts *testscript.TestScript, name string, cmd *exec.Cmd, ready func() bool) {
	logPath := filepath.Join(ts.Getenv("WORK"), name+".log")
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	ts.Check(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	ts.Check(cmd.Start())
	d := &daemon{cmd, make(chan struct{})}
	labOf(ts).daemons[name] = d
	go func() {
		_ = cmd.Wait()
		close(d.exited)
	}()
	until(ts, name, func() bool {
		select {
		case <-d.exited:
			ts.Fatalf("%s has ended:\n%s", name, ts.ReadFile(logPath))
		default:
		}
		return ready()
	})
}

// server FLAGS... starts a coordinator, on the same port as before if there was one, and sets KILN_TOKEN and ADDRESS.
func startServer(ts *testscript.TestScript, _ bool, args []string) {
	data := filepath.Join(ts.Getenv("WORK"), "server")
	inUse, _ := transport.ParseToken(ts.Getenv("KILN_TOKEN")) // At first there is none.
	listen := cmp.Or(ts.Getenv("ADDRESS"), inUse.Address, "127.0.0.1:0")
	cmd := command(ts, filepath.Join(racedDir(), "kiln"), append([]string{"server", "--data", data, "--listen", listen}, args...)...)
	cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+ts.Getenv("DOCKER_CONFIG"), "SSL_CERT_FILE="+ts.Getenv("SSL_CERT_FILE"))
	spawn(ts, "server", cmd, func() bool {
		text, _ := os.ReadFile(filepath.Join(data, "admin.token"))
		token, err := transport.ParseToken(string(text))
		ts.Setenv("KILN_TOKEN", strings.TrimSpace(string(text)))
		ts.Setenv("ADDRESS", token.Address)
		return err == nil && kiln(ts, "node", "ls").Run() == nil
	})
}

// agent [-unprivileged | -network INDEX] NAME FLAGS... starts an agent, which joins unless it has before.
func startAgent(ts *testscript.TestScript, _ bool, args []string) {
	var user *syscall.Credential
	parent := ts.Getenv("WORK")
	if args[0] == "-unprivileged" {
		args = args[1:]
		if os.Geteuid() == 0 {
			user, parent = &syscall.Credential{Uid: 65534, Gid: 65534}, dirOfNobody(ts)
		}
	}
	var enter []string
	if args[0] == "-network" {
		index, err := strconv.Atoi(args[1])
		ts.Check(err)
		enter, args = []string{"/usr/bin/nsenter", "--net", "--mount", "--wd=.", "--target", labOf(ts).networks[index]}, args[2:]
	}
	name := args[0]
	cmd := agentCommand(ts, parent, name, args[1:])
	cmd.Args = append(enter, cmd.Args...)
	cmd.Path = cmd.Args[0]
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	until(ts, name+" to be offline", func() bool { return !isOnline(ts, name) })
	spawn(ts, name, cmd, func() bool { return isOnline(ts, name) })
}

// agentCommand runs an agent whose data is in parent, with a token if it has not joined yet.
func agentCommand(ts *testscript.TestScript, parent, name string, flags []string) *exec.Cmd {
	var token []byte
	if _, err := os.Stat(filepath.Join(parent, name, "credential.json")); err != nil {
		token, err = kiln(ts, "token", "create", "--role", "agent", "--name", name).Output()
		ts.Check(err)
	}
	cmd := command(ts, filepath.Join(labOf(ts).agentDir, "kiln"), append([]string{"agent", "--data", filepath.Join(parent, name), "--name", name}, flags...)...)
	// It may run as another user, who cannot write a race report where the others do. So a race ends it.
	cmd.Env, cmd.Dir = append(cmd.Env, "KILN_TOKEN="+string(bytes.TrimSpace(token)), "GORACE=atexit_sleep_ms=0 halt_on_error=1"), parent
	return cmd
}

func dirOfNobody(ts *testscript.TestScript) string {
	dir, err := os.MkdirTemp("", "kiln-nobody") // That user cannot enter the test's own.
	ts.Check(err)
	labOf(ts).scratch = append(labOf(ts).scratch, dir)
	ts.Check(os.Chown(dir, 65534, 65534))
	return dir
}

func isOnline(ts *testscript.TestScript, name string) bool {
	type node struct{ Name, State string }
	var nodes []node
	listed, _ := kiln(ts, "node", "ls", "--json").Output()
	return json.Unmarshal(listed, &nodes) == nil && slices.Contains(nodes, node{name, "online"})
}

// stop-daemon NAME sends TERM, and expects a clean exit.
func stopDaemon(ts *testscript.TestScript, _ bool, args []string) {
	d := labOf(ts).daemons[args[0]]
	d.end(syscall.SIGTERM)
	if !d.cmd.ProcessState.Success() {
		ts.Fatalf("%s ended with %v", args[0], d.cmd.ProcessState)
	}
}

// kill-daemon NAME sends KILL.
func killDaemon(ts *testscript.TestScript, _ bool, args []string) {
	labOf(ts).daemons[args[0]].end(syscall.SIGKILL)
}

// freeze-daemon NAME stops a daemon where it is, as a stall of its machine would. With !, it lets the daemon go on.
func freezeDaemon(ts *testscript.TestScript, thaw bool, args []string) {
	process := labOf(ts).daemons[args[0]].cmd.Process
	if thaw {
		ts.Check(process.Signal(syscall.SIGCONT))
		return
	}
	ts.Check(process.Signal(syscall.SIGSTOP))
	ts.Defer(func() { _ = process.Signal(syscall.SIGCONT) })
}
