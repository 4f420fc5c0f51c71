package multinode

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/agent/internal/spawn"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestRshReadsItsArgumentsAsSSHDoes(t *testing.T) {
	for args, want := range map[string]rshCall{
		"a echo -n x":                       {node: "a", line: "echo -n x"},
		"-x -o User=n -p22 a -l me ls -l":   {node: "a", line: "ls -l"},
		"-Tn -oConnectTimeout=5 a true":     {node: "a", line: "true", noInput: true},
		withEnvOption + " -qi key a -- env": {node: "a", line: "env", withEnv: true},
	} {
		if got, err := parseRsh(strings.Fields(args)); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", args, got, err)
		}
	}
	if _, err := parseRsh([]string{"-x", "a"}); err == nil {
		t.Error("a call with no command was accepted")
	}
}

func nodesNamed(names ...string) (nodes []*kilnv1.RunNode) {
	for _, name := range names {
		nodes = append(nodes, &kilnv1.RunNode{Name: name, Endpoint: &kilnv1.RunEndpoint{Address: name}})
	}
	return nodes
}

func TestHostnamesDifferAndHaveNoDots(t *testing.T) {
	got := hostnamesOf(nodesNamed("dpu.lab", "DPU_lab", "hpc/n1.42", "42", "localhost", "ü"))
	if want := []string{"dpu-lab", "DPU-labx", "hpc-n1-42", "node42", "nodelocalhost", "node"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAddressesThatCannotWorkAreRefused(t *testing.T) {
	for addresses, works := range map[string]bool{"10.0.0.1 10.0.0.2": true, "127.0.0.1 127.0.0.2": true, "10.0.0.1 10.0.0.1": false, "10.0.0.1 127.0.0.1": false} {
		if err := checkAddresses(nodesNamed(strings.Fields(addresses)...)); errors.Is(err, ErrAddresses) == works {
			t.Errorf("%s: got %v", addresses, err)
		}
	}
}

// joinPair returns the members of a run on loopback. meddle may change what the first one is told of the second.
func joinPair(t *testing.T, meddle func(second *kilnv1.RunEndpoint) *kilnv1.RunEndpoint) []*Member {
	t.Helper()
	members, endpoints := make([]*Member, 2), make([]*kilnv1.RunEndpoint, 2)
	var met, joined sync.WaitGroup
	met.Add(len(members))
	for i := range members {
		meet := func(ctx context.Context, own *kilnv1.RunEndpoint) ([]*kilnv1.RunNode, error) {
			endpoints[i] = own
			met.Done()
			met.Wait()
			second := endpoints[1]
			if i == 0 {
				second = meddle(second)
			}
			return []*kilnv1.RunNode{{Name: "first", Endpoint: endpoints[0]}, {Name: "second", Endpoint: second}}, ctx.Err()
		}
		joined.Go(func() {
			var err error
			options := Options{Assignment: &kilnv1.RunAssignment{Node: uint32(i)}, Address: netip.AddrFrom4([4]byte{127, 0, 0, byte(i + 1)}), Meet: meet}
			if members[i], err = Join(t.Context(), options); err != nil {
				t.Error(err)
			}
		})
	}
	joined.Wait()
	for _, m := range members {
		t.Cleanup(m.Close)
		m.Offer(func(context.Context, *kilnv1.ShellCommand) (spawn.Process, error) {
			return nil, errors.New("it got through")
		})
	}
	return members
}

func TestOnlyTheNodesOfOneRunReachEachOther(t *testing.T) {
	own := joinPair(t, func(second *kilnv1.RunEndpoint) *kilnv1.RunEndpoint { return second })
	stranger := joinPair(t, func(*kilnv1.RunEndpoint) *kilnv1.RunEndpoint { return own[0].nodes[1].GetEndpoint() })
	for caller, want := range map[*Member]bool{own[0]: true, stranger[0]: false} {
		process, err := caller.Start(t.Context(), "second", spawn.Command("true"))
		if err == nil {
			_, err = process.Recv()
			process.Close()
		}
		if strings.Contains(err.Error(), "it got through") != want {
			t.Errorf("got %v; want it to get through: %v", err, want)
		}
	}
}
