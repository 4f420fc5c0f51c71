package farm

import (
	"bytes"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/schedule"
)

// Checkpoints only save time, so the farm keeps just the newest ones, and only in memory.
const (
	maxOffers          = 8
	maxCheckpointBytes = 64 << 20
)

// autogenKey keeps one user's results from another's jobs.
type autogenKey struct {
	owner, recipe string
	agentsKey     blob.Digest
}

// autogenWork is what one attempt at a time may claim.
type autogenWork struct {
	autogenKey
	tree blob.Digest
}

// autogenClaim ends when done is closed.
type autogenClaim struct {
	work autogenWork
	done chan struct{}
}

type sharedAutogen struct {
	key autogenKey
	*kilnv1.SharedAutogen
}

// autogens is guarded by the farm's lock.
type autogens struct {
	claims map[autogenWork]*autogenClaim
	shared []sharedAutogen // the newest last
	bytes  int
}

func (j *job) autogenKey(agentsKey []byte) autogenKey {
	return autogenKey{j.build.header.GetOwner(), j.build.header.GetRecipeName(), blob.Sum(agentsKey)}
}

// ClaimAutogen waits while another attempt does the same work, and returns the results that this one may use.
func (a *Attempt) ClaimAutogen(ctx context.Context, key []byte) ([]*kilnv1.SharedAutogen, error) {
	source, err := a.farm.store.Source(a.ref.GetBuildId())
	if err != nil {
		return nil, err
	}
	for {
		wait, isClaim, err := a.tryClaim(key, blob.Digest(source.GetTree()))
		if err != nil {
			return nil, err
		} else if wait == nil {
			return a.autogenOffers(key)
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		// If the awaited claim shared no result, all waiting attempts run autogen in parallel.
		if isClaim {
			return a.autogenOffers(key)
		}
	}
}

// tryClaim returns what to wait for, or nil if the attempt now has the claim.
func (a *Attempt) tryClaim(key []byte, tree blob.Digest) (wait <-chan struct{}, isClaim bool, err error) {
	f := a.farm
	f.mu.Lock()
	defer f.mu.Unlock()
	j := f.runningJob(a.node, a.ref)
	if j == nil {
		return nil, false, errStale
	}
	f.autogens.endClaim(j) // The answer to an earlier call may have been lost.
	if !j.askedForAutogen {
		j.askedForAutogen = true
		j.build.changed.Notify()
	}
	work := autogenWork{j.autogenKey(key), tree}
	if j.record.GetClean() {
		f.autogens.drop(func(s sharedAutogen) bool { return s.key == work.autogenKey && s.GetBuildId() < a.ref.GetBuildId() })
	}
	if claim := f.autogens.claims[work]; claim != nil {
		return claim.done, true, nil
	}
	if j.onDPU() && slices.ContainsFunc(j.build.jobs, (*job).mayClaimOnHost) {
		return j.build.changed.Next(), false, nil
	}
	j.claim = &autogenClaim{work, make(chan struct{})}
	f.autogens.claims[work] = j.claim
	return nil, false, nil
}

func (j *job) onDPU() bool { return schedule.IsDPU(j.nodes[0].record.GetMachine()) }

// mayClaimOnHost reports whether a job is running on a host, which is faster than a DPU, and has not reached autogen yet.
func (j *job) mayClaimOnHost() bool {
	if j.nodes == nil || j.onDPU() || j.askedForAutogen || !slices.Contains(j.record.GetStepNames(), recipe.StepAutogen) {
		return false
	}
	return !slices.ContainsFunc(j.record.LastAttempt().GetResult().GetSteps(), func(step *kilnv1.Step) bool {
		return step.GetName() == recipe.StepAutogen && step.GetState() != kilnv1.StepState_STEP_STATE_PENDING
	})
}

func (g *autogens) endClaim(j *job) {
	if j.claim != nil {
		close(j.claim.done)
		delete(g.claims, j.claim.work)
		j.claim = nil
	}
}

func (a *Attempt) autogenOffers(agentsKey []byte) ([]*kilnv1.SharedAutogen, error) {
	a.farm.mu.Lock()
	defer a.farm.mu.Unlock()
	j := a.farm.runningJob(a.node, a.ref)
	if j == nil {
		return nil, errStale
	}
	var offers []*kilnv1.SharedAutogen
	key := j.autogenKey(agentsKey)
	for _, shared := range slices.Backward(a.farm.autogens.shared) {
		// The jobs of a clean build share only with each other.
		if shared.key == key && len(offers) < maxOffers && (!j.record.GetClean() || shared.GetBuildId() == a.ref.GetBuildId()) {
			offers = append(offers, shared.SharedAutogen)
		}
	}
	return offers, nil
}

// ShareAutogen ends the attempt's claim, and offers checkpoint, unless it is nil, to the owner's other jobs.
func (a *Attempt) ShareAutogen(key []byte, checkpoint *kilnv1.Checkpoint) error {
	f := a.farm
	defer f.content.HoldSweep()()
	unfit := a.checkCheckpoint(checkpoint)
	f.mu.Lock()
	defer f.mu.Unlock()
	j := f.runningJob(a.node, a.ref)
	if j == nil {
		return errStale
	}
	f.autogens.endClaim(j)
	if checkpoint != nil && unfit == nil {
		f.autogens.add(sharedAutogen{j.autogenKey(key), &kilnv1.SharedAutogen{BuildId: a.ref.GetBuildId(), Node: a.node, Checkpoint: checkpoint}})
	}
	return unfit
}

func (a *Attempt) checkCheckpoint(checkpoint *kilnv1.Checkpoint) error {
	if checkpoint == nil {
		return nil
	}
	outputs, err := blob.Parse(checkpoint.GetOutputs())
	if err != nil || proto.Size(checkpoint) > maxCheckpointBytes/(2*maxOffers) {
		return refusal.New(refusal.Invalid, "the checkpoint names no outputs, or is too large")
	}
	missing, err := a.farm.content.Missing(outputs)
	if err == nil && len(missing) > 0 {
		return refusal.New(refusal.Unfit, "upload the checkpoint's outputs first")
	}
	return err
}

func (g *autogens) add(shared sharedAutogen) {
	g.shared, g.bytes = append(g.shared, shared), g.bytes+proto.Size(shared)
	for g.bytes > maxCheckpointBytes {
		g.bytes -= proto.Size(g.shared[0])
		g.shared = slices.Delete(g.shared, 0, 1)
	}
}

func (g *autogens) drop(unwanted func(sharedAutogen) bool) {
	g.shared = slices.DeleteFunc(g.shared, func(s sharedAutogen) bool {
		if unwanted(s) {
			g.bytes -= proto.Size(s)
		}
		return unwanted(s)
	})
}

// SendAutogen sends the blobs of a checkpoint that is on offer to the attempt.
func (a *Attempt) SendAutogen(key, outputs []byte, send func([]byte) error) error {
	offers, err := a.autogenOffers(key)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(offers, func(offer *kilnv1.SharedAutogen) bool {
		return bytes.Equal(offer.GetCheckpoint().GetOutputs(), outputs)
	}) {
		return refusal.New(refusal.NotFound, "no such checkpoint is on offer to this attempt")
	}
	return a.farm.content.SendTrees([]blob.Digest{blob.Digest(outputs)}, nil, send)
}
