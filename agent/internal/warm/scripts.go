package warm

import (
	"cmp"
	"context"
	"slices"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/tree"
)

// runScript runs only the stale generators if that will do, or else takes another workspace's result, or else runs the script.
func (r *run) runScript(ctx context.Context, record *reuse.Record, changes reuse.Changes, isUsable bool) (Outcome, error) {
	if generators := reuse.Generators(record, changes); isUsable && len(generators) > 0 {
		if sufficed, err := r.runGenerators(ctx, record, changes, generators); sufficed || err != nil {
			return Outcome{}, err
		}
	}
	if r.Lender == nil {
		return Outcome{}, r.runFromNothing(ctx, record)
	}
	if borrowed, origin := r.Lender.Borrow(ctx, r.world); borrowed != nil && r.files.Adopt(borrowed.Outputs) == nil {
		r.adopt(record, borrowed)
		return Outcome{Reused: true, Origin: origin}, nil
	}
	err := r.runFromNothing(ctx, record)
	if !record.Passed || record.Untraced != "" {
		record = nil
	}
	r.Lender.Lend(ctx, record)
	return Outcome{}, err
}

func (r *run) runGenerators(ctx context.Context, record *reuse.Record, changes reuse.Changes, generators []*reuse.Command) (sufficed bool, _ error) {
	for _, generator := range generators {
		former := record.UndoGenerator(generator, changes)
		if err := r.show(record.Outputs); err != nil {
			return false, err
		}
		p := r.Process
		p.Dir, p.Argv, p.Env = generator.Invocation.Dir, generator.Invocation.Argv, generator.Invocation.Env
		result, err := r.execute(ctx, p, generator.Invocation.Program)
		if err != nil || result.Stopped {
			record.Clear()
			return false, cmp.Or(err, result.err, context.Cause(ctx))
		}
		if result.Trace.Incomplete != "" || !record.MergeGenerator(generator, former, result.Run) {
			r.Host.Notef("that concerns the rest of %s too, so all of it runs", r.Name)
			return false, nil
		}
		r.backdate(record.Outputs)
	}
	return true, nil
}

// adopt makes another workspace's record this one's. It has the node's files as they are here.
func (r *run) adopt(record, borrowed *reuse.Record) {
	*record = *borrowed
	for i, p := range record.Paths {
		record.Paths[i].Was = r.world.State(p.Name, p.How)
	}
	if !slices.Equal(record.Conditions, r.conditions(true)) { // Its generators would run again with the other job's environment.
		for _, generator := range record.Root.Children {
			generator.Separable = false
		}
	}
	r.backdate(record.Outputs)
	r.finishRecord(record)
}

// setUp runs the recipe's setup lines. They come before all else, so they should find the tree alone. But most only
// set variables, and it takes time to set all outputs aside. So they are traced, and run again if that was needed.
func (r *run) setUp(ctx context.Context) error {
	habits := r.Workspace.Habits(r.Name)
	if habits.UsesOutputs || r.Tracing == tracer.Off {
		return r.runAfresh(ctx)
	}
	outputs := r.files.Over(nil)
	result, err := r.execute(ctx, r.Process, "")
	if err != nil || result.Stopped {
		return cmp.Or(err, result.err, context.Cause(ctx))
	}
	t := result.Trace
	habits.UsesOutputs = t.Incomplete != "" || t.Disturbed != "" || touches(t, outputs) || r.files.Differ(outputs, result.Outputs)
	switch {
	case !habits.UsesOutputs:
		return result.err
	case len(outputs) > 0 || t.Disturbed != "":
		return r.runAfresh(ctx)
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
