package job

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// PermanentError is an error of the farm that another attempt would meet too.
type PermanentError struct{ Reason string }

func (e *PermanentError) Error() string { return e.Reason }

func isPermanent(err error) bool {
	return errtype.Is[*PermanentError](err) || errtype.Is[*gitdir.UnanswerableError](err)
}

func gitSupervisor(env jobenv.Env, source *kilnv1.Source) gitdir.Supervisor {
	return gitdir.Supervisor{Source: source, Full: len(source.GetHistory()) > 0, Trees: env.Node.Trees,
		Tree: gitdir.Place{OnHost: env.Dirs.Source(), InJob: env.Places.Source}, Temp: gitdir.Place{OnHost: env.Dirs.Temp(), InJob: env.Places.Temp}}
}

// fetchHistory gets the git history after a step was stopped because it needed that.
func (j *Job) fetchHistory(ctx context.Context, need *gitdir.NeedsHistoryError) error {
	j.log.Notef("%v, so that is fetched, and the step starts again", need)
	history, err := j.Farm.FetchHistory(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%w, but %w", need, err))
	}
	j.Assignment = proto.CloneOf(j.Assignment) // The agent still reads the first.
	j.Assignment.Source.History, j.env.Assignment = history, j.Assignment
	return nil
}

// prepareGit gives a shell the history if the coordinator has it, and makes git refuse the commands that it cannot answer.
func (s *Shell) prepareGit(env jobenv.Env, process *sandbox.Process) error {
	source := s.Spec.GetSource()
	if len(source.GetHistory()) > 0 {
		if _, err := gitdir.Write(env.Dirs.Source(), source, s.Node.Trees, gitdir.State{}); err != nil {
			return err
		}
	}
	return gitSupervisor(env, source).Restrict(process)
}
