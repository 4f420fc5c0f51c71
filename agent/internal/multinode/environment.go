package multinode

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A run's own files, as its processes see them.
const (
	filesDir = jobenv.SandboxTop + "/run"
	// ProgramDir has kiln-rsh.
	ProgramDir = filesDir + "/bin"
	rshPath    = ProgramDir + "/" + rshName
	socketPath = filesDir + "/socket"
	ownProgram = filesDir + "/kiln"
)

var notInHostname = regexp.MustCompile(`[^a-zA-Z0-9-]+`)

// hostnamesOf gives the nodes names that differ and that have no dots, since MPI drops what follows a dot.
func hostnamesOf(nodes []*kilnv1.RunNode) (names []string) {
	for _, node := range nodes {
		name := fmt.Sprintf("%.50s", strings.Trim(notInHostname.ReplaceAllString(node.GetName(), "-"), "-"))
		if name == "" || name == "localhost" || name[0] <= '9' { // A number would be taken for an address.
			name = "node" + name
		}
		for slices.ContainsFunc(names, func(taken string) bool { return strings.EqualFold(taken, name) }) {
			name += "x"
		}
		names = append(names, name)
	}
	return names
}

// Variables returns what tells a run's processes of its nodes, and what has a plain mpirun reach them.
func (m *Member) Variables() jobenv.Variables {
	v := jobenv.Variables{"KILN_NODE": m.Name(), "KILN_HOSTFILE": filesDir + "/hosts"}
	var subnets, interfaces []string
	hasRDMA := false
	for _, node := range m.nodes {
		endpoint := node.GetEndpoint()
		for _, name := range []string{"KILN_ADDRESSES", recipe.AddressesVariable(m.targetOf(node))} {
			v[name] = strings.TrimSpace(v[name] + " " + endpoint.GetAddress())
		}
		subnets, interfaces, hasRDMA = append(subnets, endpoint.GetSubnet()), append(interfaces, endpoint.GetInterface()), hasRDMA || endpoint.GetHasRdma()
	}
	maps.Copy(v, launcherVariables)
	// A node's other interfaces, such as Docker's bridge, may lead nowhere.
	if !slices.Contains(subnets, "") {
		for _, name := range []string{"OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_oob_tcp_if_include", "PRTE_MCA_prte_if_include"} {
			v[name] = listOf(subnets)
		}
		if !hasRDMA {
			v["UCX_NET_DEVICES"] = listOf(interfaces)
		}
	}
	return v
}

func listOf(words []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), ",")
}

// launcherVariables have ranks go round the nodes, and bind none to a core, which other jobs may be using.
var launcherVariables = jobenv.Variables{
	// Open MPI 4
	"OMPI_MCA_plm_rsh_agent": rshPath, "OMPI_MCA_orte_default_hostfile": filesDir + "/hosts.openmpi",
	"OMPI_MCA_rmaps_base_mapping_policy": "node", "OMPI_MCA_hwloc_base_binding_policy": "none",
	// Open MPI 5
	"PRTE_MCA_plm_ssh_agent": rshPath, "PRTE_MCA_prte_default_hostfile": filesDir + "/hosts.openmpi",
	"PRTE_MCA_rmaps_default_mapping_policy": "node", "PRTE_MCA_hwloc_default_binding_policy": "none",
	// Both. The local farm's agent may be root.
	"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
	// MPICH would give every rank all of the first node's variables. Its launcher passes on only those that the command has changed.
	"HYDRA_ENV": "none", "HYDRA_LAUNCHER": "rsh", "HYDRA_LAUNCHER_EXEC": filesDir + "/rsh-with-env", "HYDRA_HOST_FILE": filesDir + "/hosts.hydra",
}

// Equip gives a sandbox the run's host names, its host files, and kiln-rsh. It keeps them in dir. program is a copy of the agent's.
func (m *Member) Equip(p *sandbox.Process, dir, program string) error {
	files := m.hostFiles()
	files["bin/"+rshName] = "#!/bin/sh\nexec " + shellquote.Join(append(p.OwnProgram(ownProgram), rshName)...) + ` "$@"` + "\n"
	files["rsh-with-env"] = "#!/bin/sh\nexec " + rshPath + " " + withEnvOption + ` "$@"` + "\n"
	files["kiln"] = "" // A mount point.
	err := os.MkdirAll(dir+"/bin", 0o777)
	for name, text := range files {
		err = cmp.Or(err, os.WriteFile(dir+"/"+name, []byte(text), 0o755))
	}
	if err != nil {
		return err
	}
	listener, err := transport.Listen(m.lifetime, transport.UnixAddress(dir+"/socket"))
	if err != nil {
		return err
	}
	go m.serveRsh(listener, p.Env)
	p.Binds = append(p.Binds, sandbox.Bind{From: dir, To: filesDir}, sandbox.Bind{From: program, To: ownProgram}, sandbox.Bind{From: dir + "/etc-hosts", To: "/etc/hosts"})
	p.Sockets, p.Hostname, p.Network, p.FixedIdentity = []string{socketPath}, m.hostnames[m.index], true, false
	return nil
}

func (m *Member) hostFiles() map[string]string {
	files := map[string]string{}
	for i, node := range m.nodes {
		name, endpoint := m.hostnames[i], node.GetEndpoint()
		files["hosts"] += endpoint.GetAddress() + "\n"
		files["hosts.hydra"] += name + "\n"
		files["hosts.openmpi"] += fmt.Sprintf("%s slots=%d\n", name, max(1, endpoint.GetCores()))
		files["etc-hosts"] += endpoint.GetAddress() + " " + name + "\n"
	}
	// A node's own file often gives its name a loopback address, which the other nodes must not be told.
	own, _ := os.ReadFile("/etc/hosts")
	for line := range strings.Lines(string(own)) {
		if words := strings.Fields(line); slices.Contains(words, "localhost") || !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(m.hostnames, word) }) {
			files["etc-hosts"] += line
		}
	}
	return files
}
