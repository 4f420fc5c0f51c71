package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inOwnNamespaces reports whether the test may mount. Otherwise it has just run again where it may.
func inOwnNamespaces(t *testing.T) bool {
	t.Helper()
	const mark = "KILN_TEST_IN_NAMESPACES"
	if os.Getenv(mark) != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), "unshare", "--user", "--map-root-user", "--mount", os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), mark+"=1")
	if said, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return false
}

// sharedDir returns a directory of the host that a sandbox shows, and whose new mounts reach it as they do under systemd.
func sharedDir(t *testing.T) string {
	t.Helper()
	const dir = "/mnt"
	must(t, errors.Join(unix.Mount("tmpfs", dir, "tmpfs", 0, ""), unix.Mount("", dir, "", unix.MS_SHARED, "")))
	return dir
}

// onEachKernel runs a test with this kernel's Landlock, and with none, as on RHEL 8.
func onEachKernel(t *testing.T, options Options, test func(s *Sandbox)) {
	t.Helper()
	for _, landlock := range []landlockVersion{findLandlock(), 0} {
		s := newWith(t.Context(), options, landlock)
		if !s.Enabled() {
			t.Fatal(s.Unavailable())
		}
		t.Log("Landlock", landlock)
		test(s)
	}
}

// runAround calls between after a script has started, and before it goes on.
func runAround(t *testing.T, s *Sandbox, script string, network bool, between func()) string {
	t.Helper()
	gate, opener, err := os.Pipe()
	must(t, err)
	defer gate.Close()
	output := &transcript{}
	output.seen = func() {
		between()
		output.seen = func() {}
		must(t, opener.Close())
	}
	_, err = s.Run(t.Context(), Process{Argv: []string{"bash", "-c", fmt.Sprintf("echo ready; read -u %d; %s", FirstFile, script)},
		Dir: "/", Output: output, Files: []*os.File{gate}, Network: network})
	must(t, err)
	return output.text.String()
}

func TestAMountThatAppearsLaterIsNotWritable(t *testing.T) {
	if !inOwnNamespaces(t) {
		return
	}
	late := sharedDir(t) + "/late"
	must(t, os.Mkdir(late, 0o777))
	onEachKernel(t, Options{}, func(s *Sandbox) {
		script := "cd " + late + "; cat old; echo job >>old; touch new; rm old; perl -e 'truncate q(old), 0'"
		said := runAround(t, s, script, false, func() {
			must(t, errors.Join(unix.Mount("tmpfs", late, "tmpfs", 0, ""), os.WriteFile(late+"/old", []byte("host's\n"), 0o666)))
		})
		entries, _ := os.ReadDir(late)
		if text, _ := os.ReadFile(late + "/old"); len(entries) != 1 || string(text) != "host's\n" {
			t.Errorf("the mount has %v, and %q in its file", entries, text)
		}
		if strings.Contains(said, "host's") != s.landlock.guardsWrites() {
			t.Errorf("a new mount should be readable just where Landlock guards it; got %s", said)
		}
		must(t, unix.Unmount(late, 0))
	})
}

func TestOnlyAnAutomountersMountsComeTooLate(t *testing.T) {
	before := []*mountinfo.Info{{ID: 1, Mountpoint: "/sw", FSType: "autofs"}, {ID: 2, Mountpoint: "/sw/gcc", FSType: "nfs"}}
	now := append(slices.Clone(before), &mountinfo.Info{ID: 3, Mountpoint: "/sw/mpi"}, &mountinfo.Info{ID: 4, Mountpoint: "/swap/docker"})
	if got := automountedSince(before, now); !slices.Equal(got, []string{"/sw/mpi"}) {
		t.Errorf("got %v", got)
	}
}

// connect is a command that prints whether it has reached a Unix socket. @ starts an abstract one.
func connect(address string) string {
	return fmt.Sprintf(`perl -MIO::Socket::UNIX -e '$a = shift; $a =~ s/^@/\0/; print IO::Socket::UNIX->new($a) ? "reached\n" : "refused\n"' %s; `, address)
}

func listen(t *testing.T, address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.WithoutCancel(t.Context()), "unix", address)
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
}

func TestTheHostsSocketsAreOutOfReach(t *testing.T) {
	if !inOwnNamespaces(t) {
		return
	}
	dir, abstract := sharedDir(t), fmt.Sprint("@kiln-test-", os.Getpid())
	for _, address := range []string{dir + "/daemon", dir + "/allowed", abstract} {
		listen(t, address)
	}
	onEachKernel(t, Options{Mounts: []string{dir, dir + "/allowed"}}, func(s *Sandbox) {
		const own = `perl -MIO::Socket::UNIX -e '$l = IO::Socket::UNIX->new(Local => "/dev/shm/own", Listen => 1); system shift' "$connect"`
		script := connect(dir+"/daemon") + connect(abstract) + connect(dir+"/allowed") + "connect=$(cat <<'EOF'\n" + connect("/dev/shm/own") + "\nEOF\n); " + own
		if _, said := run(t, s, script); said != "refused\nrefused\nreached\nreached\n" {
			t.Errorf("got %q", said)
		}
		late := fmt.Sprint(dir, "/late", s.landlock)
		said := runAround(t, s, connect(late)+connect(abstract), true, func() { listen(t, late) })
		word := map[bool]string{true: "refused\n", false: "reached\n"}
		if want := "ready\n" + word[s.landlock.guardsSocketFiles()] + word[s.landlock.guardsAbstractSockets()]; said != want {
			t.Errorf("a new socket, and an abstract one with the network: got %q, want %q", said, want)
		}
	})
}

// mountDead mounts a FUSE file system that has no server. With hangs it never answers, and otherwise each access fails.
func mountDead(t *testing.T, dir string, hangs bool) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	must(t, errors.Join(err, os.MkdirAll(dir, 0o777)))
	must(t, unix.Mount("dead", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", device.Fd())))
	if t.Cleanup(func() { _ = device.Close() }); !hangs {
		must(t, device.Close())
	}
}

func TestADeadMountIsLeftOut(t *testing.T) {
	if !inOwnNamespaces(t) {
		return
	}
	dir := sharedDir(t)
	must(t, errors.Join(os.WriteFile(dir+"/beside", []byte("beside\n"), 0o666), os.Mkdir(dir+"/secret", 0o777), os.WriteFile(dir+"/secret/key", nil, 0o666)))
	s := newSandbox(t, Options{Secrets: []string{dir + "/secret"}})
	mountDead(t, "/srv", false)
	mountDead(t, dir+"/site/hung", true)
	mountDead(t, dir+"/secret/stale", false)
	if exit, said := run(t, s, "cat /mnt/beside; find /srv /mnt/site/hung /mnt/secret -mindepth 1; ! touch /mnt/new 2>/dev/null"); exit.Code != 0 || said != "beside\n" {
		t.Errorf("got %+v, %q", exit, said)
	}
	if point, path := s.DeadMountOf([]string{"/usr/bin", "/srv/bin"}); point != "/srv" || path != "/srv/bin" {
		t.Errorf("got %s, for %s", point, path)
	}
}

func TestAForbiddenNetworkNamespaceLeavesTheRest(t *testing.T) {
	if !inOwnNamespaces(t) {
		return
	}
	must(t, os.WriteFile("/proc/sys/user/max_net_namespaces", []byte("0"), 0))
	s := newSandbox(t, Options{})
	if exit, said := run(t, s, "! touch /mnt/new && test $$ -lt 5"); exit.Code != 0 || !strings.Contains(s.OpenNetwork(), "user.max_net_namespaces") {
		t.Errorf("got %+v, %q, and the reason %q", exit, said, s.OpenNetwork())
	}
}

func TestTooManyProcessesEndAStep(t *testing.T) {
	for _, disabled := range []bool{false, true} {
		s := newSandbox(t, Options{Disabled: disabled, MaxProcesses: 60})
		if exit, _ := run(t, s, "for i in $(seq 70); do tail -f /dev/null & done; wait"); !exit.TooManyProcesses || len(exit.Processes) == 0 {
			t.Errorf("got %+v", exit)
		}
	}
}

func TestAJobsVariablesDoNotActOnTheEntry(t *testing.T) {
	var said bytes.Buffer
	exit, err := newSandbox(t, Options{}).Run(t.Context(), Process{Argv: []string{"printenv", "GOMEMLIMIT"}, Env: []string{"GOMEMLIMIT=nonsense"}, Dir: "/", Output: &said})
	if err != nil || exit.Code != 0 || said.String() != "nonsense\n" {
		t.Errorf("got %+v, %v, %q", exit, err, &said)
	}
}

func TestTheDataOfTheUsersOtherDaemonsIsHidden(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"server/kiln.db", "server/ca.key", "agent/lock", "agent/credential.json", "other/lock"} {
		must(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o777))
		file, err := os.Create(dir + "/" + name)
		must(t, errors.Join(err, unix.Flock(int(file.Fd()), unix.LOCK_EX)))
		t.Cleanup(func() { must(t, file.Close()) })
	}
	if _, said := run(t, newSandbox(t, Options{Mounts: []string{dir}}), "cd "+dir+"; echo */*"); said != "other/lock\n" {
		t.Errorf("got %q", said)
	}
}
