package warm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// runScript runs only the stale parts of a script if that is enough.
// Otherwise it takes another workspace's result, or runs the whole script.
func (r *run) runScript(ctx context.Context, record *reuse.Record, changes reuse.Changes, isUsable bool) (Outcome, error) {
	if parts := reuse.StaleParts(record, changes); isUsable && len(parts) > 0 {
		if sufficed, err := r.runParts(ctx, record, changes, parts); sufficed || err != nil {
			return Outcome{Reused: sufficed && !slices.ContainsFunc(parts, isGenerator)}, err
		}
	}
	if r.SharedResults == nil {
		return Outcome{}, r.runWholeScript(ctx, record)
	}
	if shared, origin := r.SharedResults.FetchResult(ctx, r.world); shared != nil && r.files.Adopt(shared.Outputs) == nil {
		r.adopt(record, shared)
		return Outcome{Reused: true, Origin: origin}, nil
	}
	err := r.runWholeScript(ctx, record)
	if !record.Passed || record.Untraced != "" {
		record = nil
	}
	r.SharedResults.ShareResult(ctx, record)
	return Outcome{}, err
}

func isGenerator(c *reuse.Command) bool { return c.Role == trace.Generator }

// runWholeScript runs the script, and then repeats its calls of git to record their answers.
func (r *run) runWholeScript(ctx context.Context, record *reuse.Record) error {
	if err := r.runFromNothing(ctx, record); err != nil {
		return err
	}
	record.Passed = false // Until all answers are known.
	for _, part := range record.Root.Children {
		if part.Role == trace.GitCall && part.Separable {
			if err := r.show(record.Outputs); err != nil {
				return err
			}
			result, err := r.runPart(ctx, part)
			if err != nil {
				return err
			}
			part.Reply, part.Separable = result.reply, result.Trace.Incomplete == ""
		}
	}
	record.Passed = true
	return r.show(record.Outputs)
}

func (r *run) runParts(ctx context.Context, record *reuse.Record, changes reuse.Changes, parts []*reuse.Command) (sufficed bool, _ error) {
	// The calls of git run first. If an answer has changed, the whole script runs, and no generator needs to run by itself.
	slices.SortStableFunc(parts, func(a, b *reuse.Command) int { return cmp.Compare(b.Role, a.Role) })
	for _, part := range parts {
		former := record.UndoPart(part, changes)
		if err := r.show(record.Outputs); err != nil {
			return false, err
		}
		result, err := r.runPart(ctx, part)
		if err != nil {
			record.Clear()
			return false, err
		}
		if result.Trace.Incomplete != "" || result.reply != part.Reply || !record.MergePart(part, former, result.Run) {
			if isGenerator(part) {
				r.Host.Notef("that concerns the rest of %s too, so all of it runs", r.Name)
			}
			return false, nil
		}
		r.backdate(record.Outputs)
	}
	return true, nil
}

type partResult struct {
	reuse.Run
	// reply is zero for a generator.
	reply blob.Digest
}

// runPart runs one part of a script. It returns an error only if the part did not run to its end.
func (r *run) runPart(ctx context.Context, part *reuse.Command) (partResult, error) {
	launch := Launch{Process: r.Process, IsPart: true}
	launch.Process.Dir, launch.Process.Argv, launch.Process.Env = part.Invocation.Dir, part.Invocation.Argv, part.Invocation.Env
	printed := sha256.New()
	if !isGenerator(part) {
		launch.Process.Output = printed
	}
	result, err := r.execute(ctx, launch, part.Invocation.Program)
	if err != nil || result.Stopped {
		return partResult{}, cmp.Or(err, result.err, context.Cause(ctx))
	} else if isGenerator(part) {
		return partResult{Run: result.Run}, nil
	}
	if part.Unheard {
		printed.Reset()
	}
	result.Passed = true // Its exit code is a part of its answer.
	fmt.Fprint(printed, result.err)
	return partResult{result.Run, blob.Digest(printed.Sum(nil))}, nil
}

// adopt takes over another workspace's record, and updates the states of the node's files in it to those on this node.
func (r *run) adopt(record, shared *reuse.Record) {
	*record = *shared
	for i, p := range record.Paths {
		record.Paths[i].Was = r.world.State(p.Name, p.How)
	}
	if !slices.Equal(record.Conditions, r.conditions(true)) { // Its parts would run again with the other job's environment.
		for _, part := range record.Root.Children {
			part.Separable = false
		}
	}
	r.backdate(record.Outputs)
	r.finishRecord(record)
}

// setUp runs the recipe's setup lines. They run first, so they should see only the source tree.
// But hiding all outputs takes time, and most setups only set variables.
// So they are traced, and run again without the outputs if they touched any.
func (r *run) setUp(ctx context.Context) error {
	traits := r.Workspace.Traits(r.Name)
	if traits.UsesOutputs || r.Tracing == tracer.Off {
		return r.runUnrecorded(ctx)
	}
	outputs := r.files.Over(nil)
	result, err := r.execute(ctx, Launch{Process: r.Process}, "")
	if err != nil || result.Stopped {
		return cmp.Or(err, result.err, context.Cause(ctx))
	}
	t := result.Trace
	traits.UsesOutputs = t.Incomplete != "" || t.Disturbed != "" || touches(t, outputs) || r.files.Differ(outputs, result.Outputs)
	switch {
	case !traits.UsesOutputs:
		return result.err
	case len(outputs) > 0 || t.Disturbed != "":
		return r.runUnrecorded(ctx)
	case !verdict.IsFailure(result.err):
		r.addUnrecorded()
	}
	return result.err
}

// touches reports whether a trace shows any of outputs, or a listing of their directories.
func touches(t *trace.Trace, outputs reuse.Outputs) bool {
	dirs := map[string]bool{}
	for path := range outputs {
		dirs[tree.Parent(path)] = true
	}
	for _, c := range t.Commands {
		for _, a := range c.Accesses {
			path := t.Files[a.File].Path
			if _, isOutput := outputs[path]; isOutput || a.How&trace.List != 0 && dirs[path] {
				return true
			}
		}
	}
	return false
}
