package farm

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/pools"
)

// cluster is the test in the place of a pool's process, of Slurm, and of the agents there.
type cluster struct {
	*bench
	caller      *kilnv1.Token
	instance    string
	jobs, ended []*kilnv1.ClusterJob
	tickets     map[string]string
	agents      []*Session
}

const allocationLength = time.Hour

// withCluster runs a test in which time passes only by cluster.pass.
func withCluster(t *testing.T, test func(*cluster)) {
	t.Helper()
	b := newBench(t) // It uses pooled decoders, whose channels must belong to no bubble.
	synctest.Test(t, func(t *testing.T) {
		b.t = t
		ca, err := auth.OpenCA(t.TempDir())
		must(t, err)
		b.Tokens, err = auth.OpenTokens(b.Store, "localhost:1", ca)
		must(t, err)
		b.Limits.QueuedBuildsPerUser = 100
		b.restart()
		test(openCluster(b, "hpc"))
	})
}

func openCluster(b *bench, name string) *cluster {
	c := &cluster{bench: b, caller: &kilnv1.Token{User: name}, tickets: map[string]string{}}
	pool, err := b.Pools.Open(c.caller, &kilnv1.OpenPoolRequest{Offers: []*kilnv1.Offer{{
		Name: "cpu", MaxAllocations: 3, Idle: durationpb.New(5 * time.Minute), Drain: durationpb.New(10 * time.Minute),
		Machine: &kilnv1.Machine{Slots: 2, Labels: map[string]string{"fast": "yes"}},
	}}})
	must(b.t, err)
	c.instance = pool.GetInstance()
	return c
}

// sync does as the coordinator says.
func (c *cluster) sync() {
	reply, err := c.Pools.Sync(c.caller, &kilnv1.SyncPoolRequest{Instance: c.instance, Jobs: c.jobs, Ended: c.ended})
	must(c.t, err)
	c.ended = nil
	c.jobs = slices.DeleteFunc(c.jobs, func(job *kilnv1.ClusterJob) bool { return slices.Contains(reply.GetUnwanted(), job.GetKey()) })
	for _, order := range reply.GetOrders() {
		c.tickets[order.GetKey()] = order.GetToken()
		c.jobs = append(c.jobs, &kilnv1.ClusterJob{Key: order.GetKey(), Offer: order.GetOffer(), Id: fmt.Sprint(len(c.tickets)), Pending: true})
	}
}

func (c *cluster) expectAllocations(want int) {
	c.t.Helper()
	for range 2 { // The second plan must agree with the first.
		if c.sync(); len(c.jobs) != want {
			c.t.Fatalf("the cluster holds %v, want %d", c.jobs, want)
		}
	}
}

// arrive starts the agent of the newest allocation. It lacks the label that was offered.
func (c *cluster) arrive() *kilnv1.Token {
	job, secret := c.jobs[len(c.jobs)-1], transport.Token{Address: "localhost:1", Secret: transport.NewSecret()}
	ticket, err := c.Tokens.Authenticate(c.tickets[job.GetKey()])
	must(c.t, err)
	must(c.t, c.Join(ticket, &kilnv1.JoinRequest{Name: "n" + job.GetId(), SecretHash: secret.Secret.Hash()}))
	credential, err := c.Tokens.Authenticate(secret.Text())
	must(c.t, err)
	session, err := c.Connect(c.t.Context(), credential, &kilnv1.Hello{Protocol: 1, Instance: "i", Machine: &kilnv1.Machine{Slots: 2,
		Allocation: &kilnv1.Allocation{Id: job.GetId(), EndsAt: timestamppb.New(time.Now().Add(allocationLength))}}})
	must(c.t, err)
	job.Pending, c.agents = false, append(c.agents, session)
	return credential
}

func (c *cluster) pass(d time.Duration) {
	const step = 10 * time.Second
	for range d / step {
		time.Sleep(step)
		for _, agent := range c.agents {
			agent.Heartbeat()
		}
		c.Expire(time.Now())
		must(c.t, c.Pools.maintain(time.Now()))
	}
}

func (c *cluster) queue(count int, recipe string) {
	for i := range count {
		_, err := c.submit("", fmt.Sprintf("name: r%d\n%s", i, recipe))
		must(c.t, err)
	}
}

func (c *cluster) expectReason(want string) {
	c.t.Helper()
	build, err := c.Build(1)
	if must(c.t, err); !strings.Contains(build.GetJobs()[0].GetReason(), want) {
		c.t.Fatalf("the reason is %q, want %q", build.GetJobs()[0].GetReason(), want)
	}
}

func (c *cluster) expectNothingLeft() {
	c.t.Helper()
	if nodes, tokens := c.Nodes(), c.Tokens.List(); len(nodes)+len(tokens) > 0 {
		c.t.Fatalf("these are left: %v %v", nodes, tokens)
	}
}

func TestAllocationsFollowTheQueue(t *testing.T) {
	withCluster(t, func(c *cluster) {
		c.expectAllocations(0)
		c.queue(3, "")
		c.expectAllocations(2)
		other := openCluster(c.bench, "other")
		other.expectAllocations(0)
		c.queue(6, "")
		c.expectAllocations(3)
		other.expectAllocations(2)
	})
}

func TestAJobThatNeedsAWholeNodeGetsAnAllocationOfItsOwn(t *testing.T) {
	withCluster(t, func(c *cluster) {
		c.queue(2, "exclusive: true")
		c.expectAllocations(2)
	})
}

func TestATicketGetsOneNodeBelowItsPool(t *testing.T) {
	withCluster(t, func(c *cluster) {
		c.queue(1, "")
		c.sync()
		if name := c.arrive().GetNode(); name != "hpc/n1" {
			c.t.Errorf("it joined as %s", name)
		}
		ticket, err := c.Tokens.Authenticate(c.tickets[c.jobs[0].GetKey()])
		must(c.t, err)
		if c.Join(ticket, &kilnv1.JoinRequest{Name: "second", SecretHash: make([]byte, sha256.Size)}) == nil {
			c.t.Error("a ticket was used twice")
		}
		_, err = c.Connect(c.t.Context(), nodeToken("real"), &kilnv1.Hello{Protocol: 1, Instance: "i", Machine: &kilnv1.Machine{Slots: 1, Allocation: &kilnv1.Allocation{Pool: "hpc"}}})
		if must(c.t, err); c.nodes["real"].allocation() != nil {
			c.t.Error("a node with no ticket passes for a pool's")
		}
	})
}

func TestANodeIsLetGoWhenIdleOrNearItsLimit(t *testing.T) {
	for _, times := range []struct{ busy, kept time.Duration }{{20 * time.Minute, 4 * time.Minute}, {51 * time.Minute, 0}} {
		withCluster(t, func(c *cluster) {
			c.queue(1, "")
			c.sync()
			name := c.arrive().GetNode()
			ref := c.last(c.agents[0]).GetAssignment().GetAttempt()
			c.pass(times.busy)
			_, err := c.finish(name, ref, &kilnv1.Result{State: passed})
			must(c.t, err)
			c.pass(times.kept)
			if n, err := c.Node(name); err != nil || (n.GetDrain() != nil) != (times.kept == 0) {
				c.t.Fatalf("after %v: got %v, %v", times, n, err)
			}
			c.pass(70 * time.Second)
			c.expectNothingLeft()
			c.expectAllocations(0)
		})
	}
}

func TestLostAllocationsSpendNoAttemptUpToALimit(t *testing.T) {
	withCluster(t, func(c *cluster) {
		c.queue(1, "")
		for i := range maxPreemptions + maxAttempts {
			c.expectAllocations(1)
			credential := c.arrive()
			c.expect(running, i+1)
			c.sync()
			if i%2 == 0 {
				must(c.t, c.Pools.EndAllocation(credential))
				continue
			}
			c.agents = []*Session{c.connect("witness", "i")} // The agent goes silent, while another is heard.
			_, err := c.Drain(developer, "witness", "")
			must(c.t, err)
			c.pass(3 * time.Minute)
			c.agents[0].Close()
			must(c.t, c.RemoveNode("witness"))
		}
		c.expect(errored, maxPreemptions+maxAttempts)
		c.expectNothingLeft()
	})
}

func TestAJobThatOutlastsEveryAllocationEnds(t *testing.T) {
	withCluster(t, func(c *cluster) {
		c.queue(1, "")
		for range maxAttempts {
			c.expectAllocations(1)
			credential := c.arrive()
			c.pass(allocationLength)
			must(c.t, c.Pools.EndAllocation(credential))
		}
		c.expect(errored, maxAttempts)
		c.expectReason("did not end within a whole allocation of 1h")
	})
}

func TestAPoolGivesUpOnAgentsButNotOnSbatch(t *testing.T) {
	for reason, fail := range map[string]func(*cluster){
		"has given up after 5 tries, until the pool is started again: Slurm job 5 ended early": func(c *cluster) { c.jobs, c.ended = nil, c.jobs },
		"has given up after 5 tries, until the pool is started again: hpc/n5 has no label":     func(c *cluster) { c.arrive() },
		"has failed, and waits 10m0s between tries":                                            func(c *cluster) { c.jobs[0].Id, c.jobs, c.ended = "", nil, c.jobs },
	} {
		withCluster(t, func(c *cluster) {
			c.queue(1, "labels: {fast: 'yes'}")
			for i := range 2 * pools.MaxWasted {
				if c.sync(); len(c.jobs) > 0 {
					fail(c)
				}
				before := len(c.tickets)
				if c.sync(); len(c.tickets) > before {
					c.t.Fatal("it tries again at once")
				}
				if i < 2*pools.MaxWasted-1 {
					c.pass(pools.MaxBackoff)
				}
			}
			c.expectReason(reason)
		})
	}
}

func TestAShellKeepsAPoolsNode(t *testing.T) {
	withCluster(t, func(c *cluster) {
		c.queue(1, "")
		c.sync()
		name := c.arrive().GetNode()
		_, err := c.finish(name, c.last(c.agents[0]).GetAssignment().GetAttempt(), &kilnv1.Result{State: kilnv1.State_STATE_FAILED})
		must(c.t, err)
		closeShell := c.Session(name).KeepNode()
		c.pass(20 * time.Minute)
		_, err = c.Node(name)
		must(c.t, err)
		closeShell()
		c.pass(time.Minute)
		c.expectNothingLeft()
	})
}
