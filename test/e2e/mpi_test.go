package e2e

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMPI(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		leaveOut(t, "it takes root to join two network namespaces")
	}
	for _, program := range []string{"/usr/bin/mpirun.mpich", "/usr/bin/mpirun.openmpi", fetched("openmpi5/bin/mpirun")} {
		if _, err := os.Stat(program); err != nil {
			leaveOut(t, "there is no "+program+"; run make fetch")
		}
	}
	params := scriptParams("testdata/mpi")
	params.Cmds["two-networks"] = twoNetworks
	params.Setup = func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "OPENMPI5="+fetched("openmpi5"))
		return setUp(env)
	}
	testscript.Run(t, params)
}

// two-networks makes the namespaces 0 and 1 for `agent -network`, joined by a cable between 10.77.0.1 and 10.77.0.2.
// Each also has a bridge with the same address, as Docker leaves on every host.
func twoNetworks(ts *testscript.TestScript, _ bool, _ []string) {
	l := labOf(ts)
	for i := range 2 {
		// UCX finds interfaces in /sys, which shows those of the namespace that mounted it.
		name := fmt.Sprint("network", i)
		holder := command(ts, "/usr/bin/unshare", "--net", "--mount", "sh", "-ec", "mount -t sysfs sysfs /sys; echo ready; exec tail -f /dev/null")
		spawn(ts, name, holder, func() bool { return ts.ReadFile(name+".log") == "ready\n" })
		l.networks = append(l.networks, strconv.Itoa(holder.Process.Pid))
	}
	ts.Check(ts.Exec("nsenter", "--net", "--target", l.networks[0], "ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", l.networks[1]))
	for i, pid := range l.networks {
		ts.Check(ts.Exec("nsenter", "--net", "--target", pid, "sh", "-ec", `ip link set lo up
			ip link add bridge0 type veth peer name bridge1; ip address add 172.17.0.1/16 dev bridge0; ip link set bridge0 up; ip link set bridge1 up
			ip address add $0/24 dev cable; ip link set cable up`, fmt.Sprint("10.77.0.", i+1)))
	}
}
