package shells

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/refusal"
)

func (all *Shells) onlineNode(name string) (*kilnv1.Node, *farm.Session, error) {
	view, err := all.Farm.Node(name)
	if err != nil && strings.Contains(name, "/") {
		return nil, nil, refusal.New(refusal.Unfit, "%s has gone back to its cluster; retry the build, and open the shell before its pool's idle time has passed", name)
	} else if err != nil {
		return nil, nil, err
	}
	session := all.Farm.Session(name)
	if session == nil {
		return nil, nil, refusal.New(refusal.Unfit, "%s is offline; try again when its agent is back", name)
	}
	return view, session, nil
}

// checkAccess reports whether the shell's user has reserved its node. It returns an error if the user may not open a shell there.
// A guest has the rights of their host.
func (s *Shell) checkAccess(node *kilnv1.Node) (reserved bool, _ error) {
	caller := cmp.Or(s.host, s).caller
	switch r := node.GetReservation(); {
	case r != nil && r.GetUser() == caller.GetUser() && (!r.GetMaintenance() || auth.IsAdmin(caller)):
		return true, nil
	case s.Spec.GetAttempt() == nil:
		return false, refusal.New(refusal.Denied, "you have not reserved %s; see 'kiln reserve --help'", s.node)
	case r == nil, auth.IsAdmin(caller):
		return false, nil
	case r.GetMaintenance():
		return false, refusal.New(refusal.Unfit, "%s is in maintenance; 'kiln node show %s' says until when", node.GetName(), node.GetName())
	default:
		return false, refusal.New(refusal.Unfit, "%s is reserved by %s; 'kiln node show %s' says until when", node.GetName(), r.GetUser(), node.GetName())
	}
}

// checkReach checks the access to the other nodes of a run, where kiln-rsh takes the shell.
func (all *Shells) checkReach(s *Shell) error {
	for _, name := range s.reaches {
		node, _ := all.Farm.Node(name) // One that has gone has no reservation.
		if _, err := s.checkAccess(node); err != nil {
			return err
		}
	}
	return nil
}

// checkStillAllowed says why an open shell must end, if it must.
func (all *Shells) checkStillAllowed(s *Shell) error {
	node, session, _ := all.onlineNode(s.node)
	if session != s.session {
		return s.Lost()
	}
	reserved, err := s.checkAccess(node)
	switch err = cmp.Or(err, all.checkReach(s)); {
	case s.Spec.GetReserved() && !reserved:
		return refusal.New(refusal.Unfit, "the shell has ended, with your reservation of %s", s.node)
	case err != nil:
		return refusal.New(refusal.Unfit, "the shell has ended, since %v", err)
	}
	return nil
}

// describe names a shell for the audit trail.
func describe(target *kilnv1.ShellTarget, node string) string {
	text := "node " + node
	if target.GetJob() != "" {
		text = fmt.Sprintf("build %d, job %s, on %s", target.GetBuildId(), target.GetJob(), node)
	}
	if guests := target.GetGuests(); len(guests) > 0 {
		text += fmt.Sprintf(", with %.200s", strings.Join(guests, " and "))
	}
	if argv := target.GetCommand().GetArgv(); len(argv) > 0 {
		text += fmt.Sprintf(": %.200q", bytes.Join(argv, []byte(" ")))
	}
	return strings.ToValidUTF8(text, "?")
}
