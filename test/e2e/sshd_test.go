package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// sshd starts a real sshd on loopback, and puts an ssh on PATH that knows it as "jump".
func startSSHD(ts *testscript.TestScript, _ bool, _ []string) {
	dir := filepath.Join(ts.Getenv("WORK"), "ssh")
	ts.Check(os.Mkdir(dir, 0o700))
	if os.Geteuid() == 0 {
		ts.Check(os.MkdirAll("/run/sshd", 0o755))
	}
	for _, key := range []string{"host", "user"} {
		ts.Check(ts.Exec("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key)))
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	ts.Check(err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	ts.Check(listener.Close())
	for name, text := range map[string]string{
		"sshd_config": fmt.Sprintf("ListenAddress 127.0.0.1:%s\nHostKey %s/host\nAuthorizedKeysFile %[2]s/user.pub\n"+
			"PidFile none\nStrictModes no\nUsePAM no\nLogLevel DEBUG\nPermitOpen %s\n", port, dir, ts.Getenv("ADDRESS")),
		"config": fmt.Sprintf("Host *\n HostName 127.0.0.1\n Port %s\n UserKnownHostsFile %s/known_hosts\n BatchMode yes\n IdentitiesOnly yes\n"+
			"Host jump\n IdentityFile %[2]s/user\nHost stranger\n IdentityFile %[2]s/host\n", port, dir),
		"known_hosts": "[127.0.0.1]:" + port + " " + ts.ReadFile(dir+"/host.pub"),
		// ssh finds its config through the password database, and not through HOME.
		"ssh": "#!/bin/sh\nexec /usr/bin/ssh -F " + dir + "/config \"$@\"\n",
	} {
		ts.Check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	ts.Setenv("PATH", dir+":"+ts.Getenv("PATH"))
	spawn(ts, "sshd", command(ts, "/usr/sbin/sshd", "-D", "-e", "-f", dir+"/sshd_config"), func() bool {
		return strings.Contains(ts.ReadFile(ts.Getenv("WORK")+"/sshd.log"), "Server listening")
	})
}
