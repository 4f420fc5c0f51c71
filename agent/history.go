package agent

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kiln/kiln/agent/internal/job"
	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func (f attemptClient) FetchHistory(ctx context.Context) ([]byte, error) {
	var history []byte
	err := f.agent.retry(ctx, "history", func() error {
		reply, err := f.agent.coordinator.AwaitHistory(ctx, &kilnv1.AwaitHistoryRequest{Attempt: f.assignment.GetAttempt()})
		history = reply.GetHistory()
		return err
	})
	switch refusal := status.Convert(err); {
	case refusal.Code() == codes.Unimplemented:
		return nil, &job.PermanentError{Reason: "the coordinator is too old to ask for it; upgrade that, or put 'git: full' into the recipe"}
	case err != nil:
		return nil, asPermanent(err)
	}
	// The zero digest is the empty tree. Naming any tree makes the fetch skip the blobs that recent jobs have downloaded.
	return history, f.agent.fetchTree(ctx, &kilnv1.FetchSourceRequest{Attempt: f.assignment.GetAttempt(), History: true}, history, []blob.Digest{{}})
}

// fetchHistory downloads the git history of the shell's build, if the coordinator has it and this node does not.
func (s *shell) fetchHistory(ctx context.Context) error {
	history := s.spec.GetSource().GetHistory()
	if len(history) == 0 {
		return nil
	}
	root, err := blob.Parse(history)
	if err != nil {
		return err
	}
	if digests, err := s.node.Trees.Blobs(root); err == nil && len(s.blobs.Missing(digests)) == 0 {
		return nil
	}
	s.mu.Lock()
	request := &kilnv1.FetchSourceRequest{Shell: s.id, HaveTrees: blob.Fields(s.recentTrees)}
	s.mu.Unlock()
	return s.receiveSource(ctx, request)
}
