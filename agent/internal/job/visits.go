package job

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Visits lets shells into the sandbox of a job's running step. It is safe for concurrent use.
type Visits struct {
	changed wake.Signal

	mu sync.Mutex
	// current is nil between two steps.
	current          *Visit
	hasEnded, joined bool
}

// Visit is the sandbox of one step, and what a shell gets there.
type Visit struct {
	*spawn.Client
	Step string
	Env  []string
	Dir  string
}

// ErrJobEnded says that no more steps will run.
var ErrJobEnded = errors.New("the job has just ended; open the shell again, to get what it left")

// Join waits for a step to run. From then on, nothing that the job makes is trusted for a later build.
func (v *Visits) Join(ctx context.Context, waiting func()) (*Visit, error) {
	for {
		changed := v.changed.Next()
		v.mu.Lock()
		current, hasEnded := v.current, v.hasEnded
		v.joined = v.joined || current != nil
		v.mu.Unlock()
		if current != nil {
			return current, nil
		} else if hasEnded {
			return nil, ErrJobEnded
		}
		waiting()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// End turns later shells away.
func (v *Visits) End() { v.update(func() { v.current, v.hasEnded = nil, true }) }

func (v *Visits) open(visit *Visit) { v.update(func() { v.current = visit }) }

func (v *Visits) update(change func()) {
	v.mu.Lock()
	change()
	v.mu.Unlock()
	v.changed.Notify()
}

func (v *Visits) wasJoined() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.joined
}

// visit gives a shell a step's variables, less those with which kiln follows make and the tests.
func (p *pass) visit(client *spawn.Client, step string, process sandbox.Process) *Visit {
	variables := p.withTestVariables(jobenv.ParseVariables(strings.Join(process.Env, "\x00")))
	delete(variables, "KILN_TESTS")
	variables["MAKEFILES"], variables[ccache.Disable] = p.env.Vars["MAKEFILES"], "1"
	return &Visit{client, step, variables.List(), process.Dir}
}

// withTestVariables lets a user run a test by hand as the check step does.
func (p *pass) withTestVariables(variables jobenv.Variables) jobenv.Variables {
	all := variables.Clone()
	if own, err := p.env.TestVariables(variables.List()); err == nil { // The check step reports the error.
		maps.Copy(all, own)
	}
	return all
}

// closeToShells ends the visits, and marks the result if a shell may have had a hand in it.
func (j *Job) closeToShells(last *pass) {
	if j.Visits.End(); j.Visits.wasJoined() || j.result.GetJoined() {
		j.result.Joined = true
		j.Workspace.Discard("a shell joined the last build")
		last.inspector.WarnOfShell()
		return
	} else if j.Member != nil {
		j.Workspace.Discard("each run starts from a clean tree")
	}
	if i := slices.IndexFunc(j.Assignment.GetUses(), (*kilnv1.Use).GetJoined); i >= 0 {
		j.result.Joined = true
		last.inspector.WarnOfShellIn(j.Assignment.GetUses()[i])
	}
}
