package schedule

import (
	"maps"
	"slices"
)

// maxIdleClasses limits how many classes without jobs are cached. A cached class need not be matched against every node again.
const maxIdleClasses = 256

// class is the queued jobs that have one need.
type class struct {
	need  Need
	lanes map[*user]*lane
	nodes []*node // those that fit, by name
	free  map[*node]bool
}

func (s *Scheduler) classOf(need Need) *class {
	key := need.Key()
	if c := s.classes[key]; c != nil {
		return c
	}
	s.dropIdleClasses()
	c := &class{need: need, lanes: map[*user]*lane{}, free: map[*node]bool{}}
	for _, n := range s.sorted {
		if need.Fits(n.name, n.machine) {
			c.nodes, n.classes[c] = append(c.nodes, n), true
			c.update(n)
		}
	}
	s.classes[key] = c
	return c
}

func (s *Scheduler) dropIdleClasses() {
	idle := 0
	for _, c := range s.classes {
		idle += count(len(c.lanes) == 0)
	}
	if idle < maxIdleClasses {
		return
	}
	maps.DeleteFunc(s.classes, func(_ NeedKey, c *class) bool {
		if len(c.lanes) > 0 {
			return false
		}
		for _, n := range c.nodes {
			delete(n.classes, c)
		}
		return true
	})
}

// setFits adds a node to those that fit, or takes it out.
func (c *class) setFits(n *node, fits bool) {
	switch i, listed := slices.BinarySearchFunc(c.nodes, n, byName); {
	case fits && !listed:
		c.nodes, n.classes[c] = slices.Insert(c.nodes, i, n), true
	case listed && !fits:
		c.nodes = slices.Delete(c.nodes, i, i+1)
		delete(n.classes, c)
	}
	c.update(n)
}

func (c *class) update(n *node) {
	if n.classes[c] && n.freeSlots() > 0 {
		c.free[n] = true
	} else {
		delete(c.free, n)
	}
}
