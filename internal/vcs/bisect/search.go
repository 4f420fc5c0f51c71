package bisect

import (
	"context"
	"fmt"
	"slices"
)

// Options say how commits are tried.
type Options struct {
	// Probe builds a commit. It is called concurrently, and its context ends if its answer no longer matters.
	Probe func(ctx context.Context, commit string) (Verdict, error)
	// Width returns how many more probes could start now. One always runs, and never more than MaxProbes.
	Width func() int
}

// MaxProbes is how many probes may run at once. Doubling it would save only one round.
const MaxProbes = 4

// Result is what a search has found.
type Result struct {
	// Culprit is the first commit that shows the failure.
	Culprit string
	// Unsure lists earlier commits that fail in another way, and so may hide the same failure. The oldest is first.
	Unsure []string
}

// AlreadyBadError says that the failure is older than the graph.
type AlreadyBadError struct{ Commit string }

func (e *AlreadyBadError) Error() string {
	return fmt.Sprintf("%.12s has the same failure, so the cause is older, or is not in the repository", e.Commit)
}

type answer struct {
	index   int
	verdict Verdict
	err     error
}

type search struct {
	Options
	*suspects
	answers chan answer
	// running has the cancel function of each running probe.
	running map[int]context.CancelFunc
}

// Search finds the first bad commit of a graph. It returns only after all probes have ended.
func Search(ctx context.Context, graph Graph, options Options) (Result, error) {
	s := &search{Options: options, suspects: newSuspects(graph), answers: make(chan answer), running: map[int]context.CancelFunc{}}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for s.launch(ctx); len(s.running) > 0; s.launch(ctx) {
		if err := s.handleAnswer(<-s.answers); err != nil {
			fail(err)
		}
	}
	if err := context.Cause(ctx); err != nil {
		return Result{}, err
	}
	result := Result{Culprit: graph[s.bad].Hash}
	for i, suspected := range s.in {
		if suspected && i != s.bad {
			result.Unsure = append(result.Unsure, graph[i].Hash)
		}
	}
	return result, s.checkAssumedGood(ctx)
}

func (s *search) launch(ctx context.Context) {
	for room := s.Width(); ctx.Err() == nil && len(s.running) < MaxProbes && (room > 0 || len(s.running) == 0); room-- {
		i := s.next(func(i int) bool { return s.running[i] != nil })
		if i < 0 {
			return
		}
		probing, cancel := context.WithCancel(ctx)
		s.running[i] = cancel
		go func() {
			defer cancel()
			verdict, err := s.Probe(probing, s.graph[i].Hash)
			s.answers <- answer{i, verdict, err}
		}()
	}
}

func (s *search) handleAnswer(a answer) error {
	delete(s.running, a.index)
	if !s.in[a.index] {
		return nil
	} else if a.err != nil {
		return a.err
	}
	s.recordVerdict(a.index, a.verdict)
	for i, cancel := range s.running {
		if !s.in[i] {
			cancel()
		}
	}
	return nil
}

// checkAssumedGood builds those parents of the culprit that lie outside the graph, which were only assumed to be good.
func (s *search) checkAssumedGood(ctx context.Context) error {
	culprit := s.graph[s.bad]
	for _, parent := range culprit.Parents {
		if slices.ContainsFunc(s.graph, func(c Commit) bool { return c.Hash == parent }) {
			continue
		}
		if verdict, err := s.Probe(ctx, parent); err != nil {
			return err
		} else if verdict == Bad {
			return &AlreadyBadError{parent}
		}
	}
	return nil
}
