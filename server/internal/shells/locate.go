package shells

import (
	"cmp"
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

// locate finds the node of a shell, and what it gets there.
func (all *Shells) locate(s *Shell, target *kilnv1.ShellTarget) error {
	if target.GetJob() == "" && (target.GetNode() == "" || len(target.GetGuests()) > 0) {
		return refusal.New(refusal.Invalid, "a shell opens with a build and its job, or with a node; only the first kind can have guests")
	} else if target.GetJob() == "" {
		return nil
	}
	build, err := all.Farm.Build(target.GetBuildId())
	if err != nil {
		return err
	}
	record, index, err := results.FindJob(build, target.GetJob())
	if err != nil {
		return err
	} else if target.GetNode() != "" && record.GetRun() == nil {
		return all.addInstall(s, build, record)
	}
	s.job = jobID{build.GetId(), index}
	if isOwner := s.caller.GetUser() == build.GetOwner() || build.GetGuard() != "" && auth.MayChange(s.caller, build); record.HasSecrets() && (!isOwner || len(s.guests) > 0) {
		return refusal.New(refusal.Denied, "%s has secrets of %s, so nobody else may have a shell in it", record.GetName(), build.GetOwner())
	} else if err := auth.CheckOwner(s.caller, build, "open a shell in"); err != nil {
		if s.host = all.hostOf(s); s.host != nil && len(s.guests) > 0 {
			return refusal.New(refusal.Denied, "a guest cannot let others in; leave out --with")
		} else if s.host == nil {
			return refusal.New(refusal.Denied, "%v; they can let you in with 'kiln shell %d --with %s'", err, build.GetId(), s.caller.GetUser())
		}
	}
	if err := cmp.Or(all.checkGuests(s.guests), checkHasSandbox(build, record, target.GetNode())); err != nil {
		return err
	}
	last := record.LastAttempt()
	if !record.GetState().Ended() {
		s.reaches = last.NodeNames()
	}
	s.node, s.Spec.Workspace, s.Spec.IsRunning = cmp.Or(s.node, last.GetNode()), record.GetWorkspace(), !record.GetState().Ended()
	s.Spec.Attempt = &kilnv1.AttemptRef{BuildId: build.GetId(), Job: uint32(index), Attempt: last.GetNumber(), Started: last.GetStartedAt().AsTime().UnixNano()}
	if s.Spec.Source, err = all.Store.Source(build.GetId()); err == nil && build.GetRemoved().GetSource() {
		s.Spec.Source.History = nil
	}
	return err
}

// checkHasSandbox refuses a job that has neither a sandbox to join nor a workspace to copy. node is "", or one of a run's.
func checkHasSandbox(build *kilnv1.Build, record *kilnv1.Job, node string) error {
	name, state, last := record.GetName(), record.GetState(), record.LastAttempt()
	switch {
	case state == kilnv1.State_STATE_QUEUED:
		return refusal.New(refusal.Unfit, "%s is still queued; open the shell once it has started", name)
	case last == nil, state == kilnv1.State_STATE_ERRORED:
		return refusal.New(refusal.Unfit, "%s left no workspace: it is %s (%s)", name, state.Word(), record.GetReason())
	case node != "" && !slices.Contains(last.NodeNames(), node):
		return refusal.New(refusal.Invalid, "%s is not a node of %s, which has %s", node, name, strings.Join(last.NodeNames(), ", "))
	case !state.Ended() && build.GetOrigin() == kilnv1.OriginRelease:
		return refusal.New(refusal.Unfit, "no shell may join a release's job, since its files will be signed; open one after it has ended")
	case record.GetImage() != nil && slices.ContainsFunc(last.GetResult().GetSteps(), isFailedImageStep):
		return refusal.New(refusal.Unfit, "%s left no workspace, since its image could not be made; its log says why", name)
	}
	return nil
}

func isFailedImageStep(step *kilnv1.Step) bool {
	return step.GetState() == kilnv1.StepState_STEP_STATE_FAILED && (step.GetName() == recipe.StepPackages || step.GetName() == recipe.StepProvision)
}

// addInstall gives a shell on a node what a job has installed, and what that job used. Anyone may download those.
func (all *Shells) addInstall(s *Shell, build *kilnv1.Build, record *kilnv1.Job) error {
	node, err := all.Farm.Node(s.node)
	install, arch := farm.InstallOf(build.GetId(), record), record.LastAttempt().GetArch()
	switch {
	case err != nil:
		return err
	case len(s.guests) > 0:
		return refusal.New(refusal.Invalid, "a shell on a node cannot have guests; leave out --with or --node")
	case install == nil || build.GetRemoved().GetOutputs():
		return refusal.New(refusal.Unfit, "%s of build %d has no installed files; leave out the build, or choose another job with -t", record.GetName(), build.GetId())
	case arch != node.GetMachine().GetArch():
		return refusal.New(refusal.Unfit, "%s was built for %s, and %s is %s; choose another job with -t", record.GetName(), arch, s.node, node.GetMachine().GetArch())
	case record.GetImage() != nil:
		s.Notice = fmt.Sprintf("%s was built in the image %s. The shell has the node's own system.", record.GetName(), record.GetImage().GetReference())
	}
	s.Spec.Uses = append([]*kilnv1.Use{install}, record.GetUses()...)
	return nil
}

// hostOf returns an open shell in the same job that has the caller among its guests, or nil.
func (all *Shells) hostOf(guest *Shell) *Shell {
	all.mu.Lock()
	defer all.mu.Unlock()
	if i := slices.IndexFunc(all.open, func(s *Shell) bool { return s.job == guest.job && slices.Contains(s.guests, guest.caller.GetUser()) }); i >= 0 {
		return all.open[i]
	}
	return nil
}

// sandboxKey is the same for the shells that may share a sandbox: those with the same files and the same devices.
func (s *Shell) sandboxKey() string {
	spec, files := s.Spec, fmt.Sprint(s.job, s.Spec.GetAttempt().GetStarted())
	if spec.GetAttempt() == nil {
		files = fmt.Sprintf("%q", s.caller.GetUser())
	}
	for _, use := range spec.GetUses() {
		files += fmt.Sprintf(" %x", use.GetInstalledTree())
	}
	if !spec.GetReserved() {
		return files
	}
	return fmt.Sprintf("%s, reserved without %q", files, slices.Sorted(slices.Values(spec.GetTakenDevices())))
}

// checkGuests refuses a name that could not come in, which is probably mistyped.
func (all *Shells) checkGuests(guests []string) error {
	for _, guest := range guests {
		if !slices.ContainsFunc(all.Tokens.List(), func(t *kilnv1.Token) bool {
			return t.GetUser() == guest && (t.GetRole() == kilnv1.Role_ROLE_DEVELOPER || auth.IsAdmin(t))
		}) {
			return refusal.New(refusal.Invalid, "%.100q is no developer on this farm; give --with the name that their 'kiln ls' shows as a build's owner", guest)
		}
	}
	return nil
}
