package farm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// locateShell finds the node and the attempt of a job's shell.
func (f *Farm) locateShell(s *Shell, target *kilnv1.ShellTarget) error {
	id, name := target.GetBuildId(), target.GetJob()
	if (name == "") == (target.GetNode() == "") {
		return refusal.New(refusal.Invalid, "a shell opens with a build and its job, or else with a node")
	} else if name == "" {
		return nil
	}
	build, err := f.Build(id)
	if err != nil {
		return err
	}
	if err := checkOwner(s.caller, build, "open a shell in"); err != nil {
		return err
	}
	record, index, err := f.namedJob(id, name, "jobs", func(*kilnv1.Removed) bool { return false })
	last := record.LastAttempt()
	switch {
	case err != nil:
		return err
	case !record.GetState().Ended():
		return refusal.New(refusal.Unfit, "%s is still %s; run 'kiln wait %d' first", name, record.GetState().Word(), id)
	case last == nil, record.GetState() == kilnv1.State_STATE_ERRORED:
		return refusal.New(refusal.Unfit, "%s left no workspace: it is %s (%s)", name, record.GetState().Word(), record.GetReason())
	}
	s.node, s.Spec.Workspace = last.GetNode(), record.GetWorkspace()
	s.Spec.Attempt = &kilnv1.AttemptRef{BuildId: id, Job: uint32(index), Attempt: last.GetNumber(), Started: last.GetStartedAt().AsTime().UnixNano()}
	if s.Spec.Source, err = f.Store.Source(id); err == nil && build.GetRemoved().GetSource() {
		s.Spec.Source.History = nil
	}
	return err
}

func (f *Farm) nodeForShell(name string) (*kilnv1.Node, *Session, error) {
	view, err := f.Node(name)
	if err != nil && strings.Contains(name, "/") {
		return nil, nil, refusal.New(refusal.Unfit, "%s has gone back to its cluster; retry the build, and open the shell before its pool's idle time has passed", name)
	} else if err != nil {
		return nil, nil, err
	}
	var session *Session
	f.locked(func() {
		if n := f.nodes[name]; n != nil && n.session != nil && n.session.reconciled {
			session = n.session
		}
	})
	if session == nil {
		return nil, nil, refusal.New(refusal.Unfit, "%s is offline; try again when its agent is back", name)
	}
	if !slices.Contains(view.GetMachine().GetCapabilities(), kilnv1.CapShell) {
		return nil, nil, refusal.New(refusal.Unfit, "the agent on %s is too old to open a shell; ask its admin to upgrade it", name)
	}
	return view, session, nil
}

// admit says whether the shell's user has reserved its node, or why they may have no shell there.
func (s *Shell) admit(node *kilnv1.Node) (reserved bool, _ error) {
	switch r := node.GetReservation(); {
	case r != nil && r.GetUser() == s.caller.GetUser() && (!r.GetMaintenance() || isAdmin(s.caller)):
		return true, nil
	case s.Spec.GetAttempt() == nil:
		return false, refusal.New(refusal.Denied, "you have not reserved %s; see 'kiln reserve --help'", s.node)
	case r == nil, isAdmin(s.caller):
		return false, nil
	case r.GetMaintenance():
		return false, refusal.New(refusal.Unfit, "%s is in maintenance; 'kiln node show %s' says until when", s.node, s.node)
	default:
		return false, refusal.New(refusal.Unfit, "%s is reserved by %s; 'kiln node show %s' says until when", s.node, r.GetUser(), s.node)
	}
}

// devicesOfOthers returns those that other users' jobs have. Such a job may finish during a reservation that was made after it began.
func (f *Farm) devicesOfOthers(n *node, user string) (ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for j := range n.jobs {
		if j.build.header.GetOwner() != user {
			ids = append(ids, j.record.LastAttempt().GetDevices()...)
		}
	}
	return ids
}

// reviewShell says why an open shell must end, if it must.
func (f *Farm) reviewShell(s *Shell) error {
	node, session, _ := f.nodeForShell(s.node)
	if session != s.session {
		return s.Lost()
	}
	switch reserved, err := s.admit(node); {
	case s.Spec.GetReserved() && !reserved:
		return refusal.New(refusal.Unfit, "the shell has ended, with your reservation of %s", s.node)
	case err != nil:
		return refusal.New(refusal.Unfit, "the shell has ended, since %v", err)
	}
	return nil
}

// describeShell is for the audit trail.
func describeShell(target *kilnv1.ShellTarget, node string) string {
	text := "node " + node
	if target.GetJob() != "" {
		text = fmt.Sprintf("build %d, job %s, on %s", target.GetBuildId(), target.GetJob(), node)
	}
	if argv := target.GetCommand().GetArgv(); len(argv) > 0 {
		text += fmt.Sprintf(": %.200q", bytes.Join(argv, []byte(" ")))
	}
	return strings.ToValidUTF8(text, "?")
}
