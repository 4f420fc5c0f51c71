package farm

import kilnv1 "github.com/kiln/kiln/proto/kiln/v1"

// Session returns the session of a node that is online, or nil.
func (f *Farm) Session(name string) *Session {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := f.nodes[name]; n != nil && n.session != nil && n.session.reconciled {
		return n.session
	}
	return nil
}

// NodesChanged returns a channel that the next change of a node, a reservation or a pool closes.
func (f *Farm) NodesChanged() <-chan struct{} { return f.nodesChanged.Next() }

// Send queues a message for the agent. It does not wait.
func (s *Session) Send(message *kilnv1.SessionResponse) {
	s.farm.locked(func() { s.post(outgoing{message: message}) })
}

// KeepNode keeps a pool from letting the node go for being idle, until release is called.
func (s *Session) KeepNode() (release func()) {
	s.farm.locked(func() { s.node.shells++ })
	return func() { s.farm.locked(func() { s.node.shells-- }) }
}

// DevicesOfOthers returns the devices that other users' jobs hold on the node.
// Such a job may finish during a reservation that was made after it began.
func (s *Session) DevicesOfOthers(user string) (ids []string) {
	s.farm.mu.Lock()
	defer s.farm.mu.Unlock()
	for j := range s.node.jobs {
		if j.build.header.GetOwner() != user {
			part, _ := j.record.LastAttempt().On(s.name)
			ids = append(ids, part.GetDevices()...)
		}
	}
	return ids
}
