package farm

import (
	"strings"
	"testing"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
)

func (b *bench) openShell() (*Shell, error) {
	return b.OpenShell(b.t.Context(), auth.Caller{Token: developer}, &kilnv1.ShellTarget{BuildId: 1, Job: "default"})
}

func TestAnOldAgentIsNotAskedForAShell(t *testing.T) {
	b := newBench(t)
	b.mustFinish(b.start(b.connect("a", "1"), ""), kilnv1.State_STATE_FAILED)
	if _, err := b.openShell(); err == nil || !strings.Contains(err.Error(), "the agent on a is too old") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyItsNodeServesAShellAndOnlyOnce(t *testing.T) {
	b := newBench(t)
	session, err := b.Connect(b.t.Context(), nodeToken("a"), &kilnv1.Hello{Protocol: 1, Instance: "1", Machine: &kilnv1.Machine{Slots: 1, Capabilities: []string{kilnv1.CapShell}}})
	must(t, err)
	b.mustFinish(b.start(session, ""), kilnv1.State_STATE_FAILED)
	shell, err := b.openShell()
	must(t, err)
	messages, err := session.Next(t.Context())
	must(t, err)
	for i, node := range []string{"b", "a", "a"} {
		if _, err := b.AwaitedShell(nodeToken(node), messages[0].GetOpenShell().GetId()); (err == nil) != (i == 1) {
			t.Errorf("answer %d, from %s: got %v", i, node, err)
		}
	}
	session.Close()
	if _, err := shell.Output.Take(); err == nil || !strings.Contains(err.Error(), "the agent on a has stopped") {
		t.Errorf("after the session: got %v", err)
	}
}

func TestAShellKeepsAPoolsNode(t *testing.T) {
	withCluster(t, func(c *cluster) {
		c.queue(1, "")
		c.sync()
		name := c.arrive().GetNode()
		_, err := c.finish(name, c.last(c.agents[0]).GetAssignment().GetAttempt(), &kilnv1.Result{State: kilnv1.State_STATE_FAILED})
		must(c.t, err)
		closeShell := c.shells.add(&Shell{node: name})
		c.pass(20 * time.Minute)
		_, err = c.Node(name)
		must(c.t, err)
		closeShell()
		c.pass(time.Minute)
		c.expectNothingLeft()
	})
}
