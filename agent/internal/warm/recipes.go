package warm

import (
	"cmp"
	"context"
	"errors"

	"github.com/kiln/kiln/agent/internal/gitdir"
	"github.com/kiln/kiln/agent/internal/reuse"
)

// maxRounds limits how often a step runs over kept outputs. One round can show what a second must undo, but more are rarely needed.
const maxRounds = 3

// runRecipes undoes what is stale, and has make remake what is then missing.
func (r *run) runRecipes(ctx context.Context, record *reuse.Record, changes reuse.Changes) error {
	for round := 1; ; round++ {
		if err := r.undo(ctx, record, changes); err != nil {
			return err
		} else if record.IsEmpty() {
			return r.runFromNothing(ctx, record)
		} else if err := r.show(record.Outputs); err != nil {
			return err
		}
		result, err := r.execute(ctx, Launch{Process: r.Process}, "")
		if _, needsHistory := errors.AsType[*gitdir.NeedsHistoryError](err); needsHistory {
			return err // The record has nothing of this run, so what that wrote is undone before the next.
		} else if err != nil || result.Trace.Incomplete != "" && result.Stopped {
			record.Clear()
			return cmp.Or(err, result.err)
		} else if r.wasDisturbed(result) {
			return r.runFromNothing(ctx, record)
		}
		distrust := result.Trace.Incomplete
		if distrust == "" {
			record.Merge(result.Run)
			r.finishRecord(record)
			if distrust, err = r.check(ctx, record, result); err != nil {
				return err
			}
		}
		unsettled := record.WhyRunAgain()
		switch {
		case result.Stopped, distrust == "" && unsettled == "":
			return result.err
		case distrust != "", round == maxRounds:
			r.reason = cmp.Or(distrust, unsettled)
			r.Host.Notef("%s, so %s starts again from nothing", r.reason, r.Name)
			return r.runFromNothing(ctx, record)
		}
		r.Host.Notef("%s, so %s runs once more", unsettled, r.Name)
		changes = r.changes(record)
	}
}

func (r *run) undo(ctx context.Context, record *reuse.Record, changes reuse.Changes) error {
	record.Undo(reuse.Decide(record, changes), changes)
	if record.IsEmpty() {
		return nil
	}
	if err := r.queryRunners(ctx, record); err != nil || record.WhyRunAgain() == "" {
		return err
	}
	record.Undo(reuse.Decide(record, reuse.Changes{}), reuse.Changes{})
	return nil
}

func (r *run) queryRunners(ctx context.Context, record *reuse.Record) error {
	for _, question := range record.Questions() {
		if err := r.queryRunner(ctx, record, question); err != nil {
			return err
		}
	}
	return nil
}

// check returns why the step must start again from nothing, if it must. Until that is known, the step does not count as passed.
func (r *run) check(ctx context.Context, record *reuse.Record, result execution) (distrust string, err error) {
	record.Passed = false
	if result.Stopped || record.Surprise != "" {
		return record.Surprise, nil
	}
	if err := r.queryRunners(ctx, record); err != nil {
		return "", err
	}
	for record.WhyRunAgain() == "" {
		var open *reuse.Question
		distrust, open = record.WhyUnreliable()
		if open == nil {
			record.Passed = result.Passed && distrust == ""
			break
		} else if err := r.queryRunner(ctx, record, *open); err != nil {
			return "", err
		}
	}
	return distrust, nil
}
