package shells

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/farm"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/results"
)

// locate finds the node and the attempt of a job's shell.
func (all *Shells) locate(s *Shell, target *kilnv1.ShellTarget) error {
	id, name := target.GetBuildId(), target.GetJob()
	if (name == "") == (target.GetNode() == "") {
		return refusal.New(refusal.Invalid, "a shell opens with a build and its job, or else with a node")
	} else if name == "" {
		return nil
	}
	build, err := all.Farm.Build(id)
	if err != nil {
		return err
	}
	if err := auth.CheckOwner(s.caller, build, "open a shell in"); err != nil {
		return err
	}
	record, index, err := results.FindJob(build, name)
	last := record.LastAttempt()
	switch {
	case err != nil:
		return err
	case !record.GetState().Ended():
		return refusal.New(refusal.Unfit, "%s is still %s; run 'kiln wait %d' first", name, record.GetState().Word(), id)
	case last == nil, record.GetState() == kilnv1.State_STATE_ERRORED:
		return refusal.New(refusal.Unfit, "%s left no workspace: it is %s (%s)", name, record.GetState().Word(), record.GetReason())
	case record.GetImage() != nil && slices.ContainsFunc(last.GetResult().GetSteps(), isFailedImageStep):
		return refusal.New(refusal.Unfit, "%s left no workspace, since its image could not be made; its log says why", name)
	}
	s.node, s.Spec.Workspace = last.GetNode(), record.GetWorkspace()
	s.Spec.Attempt = &kilnv1.AttemptRef{BuildId: id, Job: uint32(index), Attempt: last.GetNumber(), Started: last.GetStartedAt().AsTime().UnixNano()}
	if s.Spec.Source, err = all.Store.Source(id); err == nil && build.GetRemoved().GetSource() {
		s.Spec.Source.History = nil
	}
	return err
}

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
func (s *Shell) checkAccess(node *kilnv1.Node) (reserved bool, _ error) {
	switch r := node.GetReservation(); {
	case r != nil && r.GetUser() == s.caller.GetUser() && (!r.GetMaintenance() || auth.IsAdmin(s.caller)):
		return true, nil
	case s.Spec.GetAttempt() == nil:
		return false, refusal.New(refusal.Denied, "you have not reserved %s; see 'kiln reserve --help'", s.node)
	case r == nil, auth.IsAdmin(s.caller):
		return false, nil
	case r.GetMaintenance():
		return false, refusal.New(refusal.Unfit, "%s is in maintenance; 'kiln node show %s' says until when", s.node, s.node)
	default:
		return false, refusal.New(refusal.Unfit, "%s is reserved by %s; 'kiln node show %s' says until when", s.node, r.GetUser(), s.node)
	}
}

// checkStillAllowed says why an open shell must end, if it must.
func (all *Shells) checkStillAllowed(s *Shell) error {
	node, session, _ := all.onlineNode(s.node)
	if session != s.session {
		return s.Lost()
	}
	switch reserved, err := s.checkAccess(node); {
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
	if argv := target.GetCommand().GetArgv(); len(argv) > 0 {
		text += fmt.Sprintf(": %.200q", bytes.Join(argv, []byte(" ")))
	}
	return strings.ToValidUTF8(text, "?")
}

func isFailedImageStep(step *kilnv1.Step) bool {
	return step.GetState() == kilnv1.StepState_STEP_STATE_FAILED && (step.GetName() == recipe.StepPackages || step.GetName() == recipe.StepProvision)
}
