package chaos

import (
	"math/rand/v2"
	"sync"
	"syscall"
	"time"
)

// The targets of faults, besides the coordinator and the clients.
const (
	anyAgent = "agent"
	store    = "store"
)

// kind is one way to hurt one part of the farm. do returns when it has stopped hurting.
type kind struct {
	target, name string
	do           func(*lab, fault) error
	// long outlasts the lease.
	long bool
}

// kinds starts with those that the default run has.
var kinds = []kind{
	{coordinator, "KILL", restart(syscall.SIGKILL), false},
	{coordinator, "TERM", restart(syscall.SIGTERM), false},
	{coordinator, "long pause", pause, true},
	{coordinator, "short black hole", blackHole, false},
	{coordinator, "cut", cut, false},
	{anyAgent, "KILL", restart(syscall.SIGKILL), false},
	{anyAgent, "TERM", restart(syscall.SIGTERM), false},
	{anyAgent, "long pause", pause, true},
	{anyAgent, "short black hole", blackHole, false},
	{store, "prune", prune, false},
	{store, "backup", backUp, false},
	{anyAgent, "full disk", fillDisk, false},
	{coordinator, "full disk", fillDisk, true},
	{coordinator, "restore", restoreBackup, true},

	{coordinator, "short pause", pause, false},
	{coordinator, "long black hole", blackHole, true},
	{anyAgent, "KILL three times", crashLoop, false},
	{anyAgent, "short pause", pause, false},
	{anyAgent, "long black hole", blackHole, true},
	{anyAgent, "cut", cut, false},
	{clients, "short black hole", blackHole, false},
	{clients, "cut", cut, false},
}

type fault struct {
	kind
	// victim is the target, or the name of an agent.
	victim string
	// leases is how long it lasts.
	leases float64
	// amidOutput waits for a step to print. The others meet the submits.
	amidOutput bool
	// lossy ends a black hole with a cut. Otherwise its bytes come late.
	lossy bool
}

func newFault(random *rand.Rand, k kind) fault {
	f := fault{kind: k, victim: k.target, leases: 0.05 + 0.25*random.Float64(), amidOutput: !oneIn(random, 4), lossy: oneIn(random, 2)}
	if k.long {
		f.leases += 1.15
	}
	if k.target == anyAgent {
		f.victim = pick(random, agents...)
	}
	return f
}

// node is empty unless the victim is an agent.
func (f fault) node() string {
	if f.target == anyAgent {
		return f.victim
	}
	return ""
}

func (f fault) last(l *lab) { sleep(l.ctx, time.Duration(f.leases*float64(l.lease))) }

func restart(signal syscall.Signal) func(*lab, fault) error {
	return func(l *lab, f fault) error {
		start := l.daemons[f.victim].start
		if f.victim == coordinator {
			l.leadLinksTo("")
			start = l.launchCoordinator
		}
		l.daemons[f.victim].end(signal)
		f.last(l)
		return start()
	}
}

// crashLoop uses up the attempts of a job that can run nowhere else.
func crashLoop(l *lab, f fault) error {
	for range mostAttempts {
		if err := restart(syscall.SIGKILL)(l, f); err != nil {
			return err
		}
		l.awaitRecovered(f.victim)
	}
	return nil
}

func pause(l *lab, f fault) error {
	l.daemons[f.victim].signal(syscall.SIGSTOP)
	f.last(l)
	l.daemons[f.victim].signal(syscall.SIGCONT)
	return nil
}

// eachLink visits the victim's link. The coordinator's are everyone's.
func (f fault) eachLink(l *lab, visit func(*link)) {
	for name, k := range l.links {
		if name == f.victim || f.victim == coordinator && name != control {
			visit(k)
		}
	}
}

func cut(l *lab, f fault) error {
	f.eachLink(l, (*link).cut)
	return nil
}

func blackHole(l *lab, f fault) error {
	f.eachLink(l, (*link).openHole)
	f.last(l)
	if f.lossy {
		f.eachLink(l, (*link).cut)
	}
	f.eachLink(l, (*link).closeHole)
	return nil
}

func prune(l *lab, _ fault) error { return l.typeCommand(l.links[clients], "admin", "prune").err() }

const backupFile = "backup.tar.zst"

func backUp(l *lab, _ fault) error {
	return l.typeCommand(l.links[clients], "admin", "backup", backupFile).err()
}

// saboteur lets faults overlap, but for those of one victim.
type saboteur struct {
	lab  *lab
	busy map[string]*sync.WaitGroup
}

func newSaboteur(l *lab) *saboteur {
	s := &saboteur{lab: l, busy: map[string]*sync.WaitGroup{}}
	for _, victim := range append([]string{coordinator, clients, store}, agents...) {
		s.busy[victim] = new(sync.WaitGroup)
	}
	return s
}

func (s *saboteur) awaitTurn(f fault) { s.busy[f.victim].Wait() }

func (s *saboteur) start(f fault) {
	l := s.lab
	if l.ctx.Err() != nil {
		return
	}
	s.busy[f.victim].Go(func() {
		b := blow{kind: f.target + ": " + f.name, node: f.node(), from: time.Now()}
		if err := f.do(l, f); err != nil {
			l.abort(err)
		} else if b.node != "" {
			l.awaitRecovered(b.node)
		}
		b.until = time.Now()
		l.history.record(func() { l.history.blows = append(l.history.blows, b) })
	})
}

func (s *saboteur) awaitHealed() {
	for _, faults := range s.busy {
		faults.Wait()
	}
}
