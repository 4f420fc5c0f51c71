package agent

import (
	"cmp"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// nodeStatus holds the node's state that the session reports to the coordinator. It is safe for concurrent use.
type nodeStatus struct {
	changed wake.Signal

	mu sync.Mutex
	// The janitor sets the first of these reasons to refuse jobs, and the health check sets the second.
	diskProblem, healthProblem string
	// machine is replaced, never changed.
	machine     *kilnv1.Machine
	images      []*kilnv1.NodeImage
	evictedKeys []string
}

// set and setHealthProblem report whether the reason has changed.
func (f *nodeStatus) set(diskProblem string) bool { return f.replace(&f.diskProblem, diskProblem) }

func (f *nodeStatus) setHealthProblem(healthProblem string) bool {
	return f.replace(&f.healthProblem, healthProblem)
}

func (f *nodeStatus) replace(field *string, reason string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if *field == reason {
		return false
	}
	*field = reason
	f.changed.Notify()
	return true
}

func (f *nodeStatus) setMachine(machine *kilnv1.Machine) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.machine = proto.CloneOf(machine)
	f.machine.Images = f.images
	f.changed.Notify()
}

func (f *nodeStatus) setImages(images []*kilnv1.NodeImage) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.machine, f.images = proto.CloneOf(f.machine), images
	f.machine.Images = images
	f.changed.Notify()
}

func (f *nodeStatus) currentMachine() *kilnv1.Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.machine
}

func (f *nodeStatus) evicted(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.evictedKeys = append(f.evictedKeys, key)
	f.changed.Notify()
}

// current returns the janitor's reason to refuse jobs, and a channel that the next change closes.
func (f *nodeStatus) current() (string, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.diskProblem, f.changed.Next()
}

// whyUnfit returns why the node accepts no jobs, or "" if it accepts them.
func (f *nodeStatus) whyUnfit() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return cmp.Or(f.healthProblem, f.diskProblem)
}

// take returns the session's next message, and a channel that the next change closes.
// Each evicted key is returned once. The machine is left out if it is told, which the coordinator already has.
func (f *nodeStatus) take(told *kilnv1.Machine) (*kilnv1.Fitness, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	message := &kilnv1.Fitness{Obstacle: cmp.Or(f.healthProblem, f.diskProblem), Evicted: f.evictedKeys}
	f.evictedKeys = nil
	if f.machine != told {
		message.Machine = f.machine
	}
	return message, f.changed.Next()
}
