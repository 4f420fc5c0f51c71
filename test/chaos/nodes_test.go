package chaos

import (
	"context"
	"fmt"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const slotsPerAgent = "2"

// An agent may run as another user, who cannot write a race report where the others do. So a race ends it.
const agentsRaces = "GORACE=atexit_sleep_ms=0 halt_on_error=1"

func (l *lab) startAgents() error {
	token, err := kilnv1.NewTokenServiceClient(l.control).CreateToken(l.ctx, &kilnv1.CreateTokenRequest{Name: "agents", Role: kilnv1.Role_ROLE_AGENT})
	if err != nil {
		return err
	}
	for i, name := range agents {
		sandbox := fmt.Sprint("--no-sandbox=", name == unsandboxed)
		l.daemons[name] = &daemon{lab: l, name: name, env: []string{"KILN_TOKEN=" + token.GetText(), agentsRaces}, args: []string{"agent", sandbox,
			"--address", fmt.Sprint("127.0.0.", i+2), "--data", l.path(name), "--name", name, "--server", l.links[name].address(), "--slots", slotsPerAgent, "--grace", "1s", "--min-free", "1MiB"}}
		if err := l.mountDisk(name, 192); err != nil { // An agent in a run keeps a copy of its program.
			return err
		} else if err := l.daemons[name].start(); err != nil {
			return err
		}
	}
	for _, name := range agents {
		l.awaitHeard(name, time.Time{})
	}
	l.background.Go(l.resumeDrained)
	return context.Cause(l.ctx)
}

// awaitHeard waits until the coordinator is connected to an agent, and has heard it after since.
func (l *lab) awaitHeard(name string, since time.Time) {
	l.await(func() bool {
		reply, err := kilnv1.NewNodeServiceClient(l.control).GetNode(l.ctx, &kilnv1.GetNodeRequest{Name: name})
		return err == nil && reply.GetNode().GetState() != kilnv1.NodeState_NODE_STATE_OFFLINE && reply.GetNode().GetSeenAt().AsTime().After(since)
	})
}

// awaitRecovered waits for two signs of life, since the first may have been sent before the fault.
func (l *lab) awaitRecovered(name string) {
	l.awaitHeard(name, time.Now())
	l.awaitHeard(name, time.Now().Add(l.lease/20))
}

// resumeDrained is the admin who puts back a node that was taken out for erring.
func (l *lab) resumeDrained() {
	nodes := kilnv1.NewNodeServiceClient(l.control)
	for ; l.ctx.Err() == nil; sleep(l.ctx, l.lease/2) {
		reply, _ := nodes.ListNodes(l.ctx, &kilnv1.ListNodesRequest{}) // The next look makes up for a failure.
		for _, node := range reply.GetNodes() {
			if node.GetDrain() == nil {
				continue
			}
			if _, err := nodes.ResumeNode(l.ctx, &kilnv1.ResumeNodeRequest{Name: node.GetName()}); err == nil {
				l.history.record(func() { l.history.resumes++ })
			}
		}
	}
}
