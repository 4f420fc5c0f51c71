package warm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/cas/blob"
)

// run is the work on one step.
type run struct {
	*Builder
	Step
	origins sandbox.Origins
	world   world
	// reason says why it runs.
	reason string
}

func (b *Builder) newRun(step Step) *run {
	r := &run{Builder: b, Step: step}
	if step.Kind != Own {
		r.origins = b.Sandbox.Origins(step.Process)
		r.world = world{b.files.View(b.done), b.Digests.View(r.origins)}
	}
	return r
}

// conditions returns what a record must have been made under to be valid.
// Without a trace, that includes the whole tree and the whole node.
func (r *run) conditions(traced bool) []reuse.Condition {
	all := slices.Clone(r.Conditions)
	if r.Kind == Script { // The times of its outputs follow from its position.
		all = append(all, reuse.Condition{Name: "the steps before it", Digest: blob.Sum(fmt.Append(nil, r.position, r.hasMade))})
	}
	if traced {
		return all
	}
	return append(slices.Concat(all, r.world.workspace.Conditions()), reuse.Condition{Name: "the node", Digest: r.NodeIdentity()})
}

// whyNotFromRecord says why nothing in a record can be kept, or is empty.
func (r *run) whyNotFromRecord(record *reuse.Record) string {
	if record.Conditions == nil {
		return cmp.Or(r.Workspace.WhyNew(), "it has not yet run to its end here")
	}
	conditions := r.conditions(record.Untraced == "")
	i := slices.IndexFunc(conditions, func(c reuse.Condition) bool { return !slices.Contains(record.Conditions, c) })
	switch {
	case i >= 0 && record.Untraced != "":
		return fmt.Sprintf("%s changed, and it is not known what the step reads: %s", conditions[i].Name, record.Untraced)
	case i >= 0:
		return conditions[i].Name + " changed"
	case record.Untraced == "":
		return ""
	case r.Process.Network:
		return "it may use the network"
	case !record.Passed:
		return "the last build did not get through it"
	}
	return ""
}

// update reuses what it can of the step's record.
func (r *run) update(ctx context.Context) (Outcome, error) {
	record := r.Workspace.Record(r.Name)
	var changes reuse.Changes
	r.reason = r.whyNotFromRecord(record)
	isUsable := r.reason == "" && record.Untraced == ""
	if r.reason == "" {
		changes = r.changes(record)
		r.reason = cmp.Or(reuse.WhyRun(record, changes), r.Outdated)
	}
	if r.reason == "" && r.Kind != Tests {
		return Outcome{Reused: true}, nil
	}
	record = r.Workspace.EditRecord(r.Name)
	switch {
	case r.Kind == Script:
		return r.runScript(ctx, record, changes, isUsable)
	case isUsable:
		return Outcome{}, r.runRecipes(ctx, record, changes)
	}
	return Outcome{}, r.runFromNothing(ctx, record)
}

// whyUntraced says why the step cannot be traced, or is empty.
func (r *run) whyUntraced() string {
	if r.Tracing == tracer.Off {
		return "this node cannot trace"
	}
	return r.Workspace.Traits(r.Name).Untraceable
}

// runFromNothing runs the step with none of its earlier outputs.
func (r *run) runFromNothing(ctx context.Context, record *reuse.Record) error {
	record.Clear()
	record.Conditions = nil
	if err := r.show(nil); err != nil {
		return err
	}
	if r.whyUntraced() != "" {
		r.NodeIdentity() // From before the step, so that a change during it shows.
	}
	result, err := r.execute(ctx, Launch{Process: r.Process}, "")
	if err != nil {
		return err
	}
	if r.wasDisturbed(result) {
		return r.runFromNothing(ctx, record)
	}
	r.backdate(result.Outputs)
	if why := result.Trace.Incomplete; why != "" {
		record.StartUntraced(result.Run, why)
	} else {
		record.Start(result.Run)
	}
	r.finishRecord(record)
	return result.err
}

// wasDisturbed reports whether the step must run again, untraced.
func (r *run) wasDisturbed(result execution) bool {
	if result.Trace.Disturbed == "" || result.Stopped {
		return false
	}
	r.Workspace.Traits(r.Name).Untraceable = result.Trace.Disturbed
	r.Host.Notef("%s, which tracing can disturb, so %s runs again untraced", result.Trace.Disturbed, r.Name)
	return true
}

func (r *run) backdate(outputs reuse.Outputs) {
	if r.Kind != Recipes && r.Kind != Tests && !r.hasMade {
		r.files.Backdate(outputs, r.position)
	}
}

func (r *run) finishRecord(record *reuse.Record) {
	record.Conditions, record.Edited = r.conditions(record.Untraced == ""), r.world.workspace.Edited(record.Paths)
	if r.Kind == Tests {
		record.KeepOnlyPrograms()
	}
}

// runUnrecorded runs a step whose outputs are not kept. If it is the last step, its files are scanned only after the verdict.
func (r *run) runUnrecorded(ctx context.Context) error {
	if err := r.Finish(); err != nil {
		return err
	} else if err := r.files.Begin(); err != nil {
		return err
	}
	err := r.Host.Execute(ctx, Launch{Process: r.Process, Run: r.Sandbox.Run})
	if r.IsLast && err == nil || verdict.IsFailure(err) {
		return err
	}
	if scanErr := r.files.Scan(true); scanErr != nil || err != nil {
		r.isShown = false
		return cmp.Or(err, unreadable(r.Builder, scanErr))
	}
	r.addUnrecorded()
	return nil
}

// addUnrecorded makes what is on disk the outputs of a step that has no record.
func (r *run) addUnrecorded() {
	outputs := r.files.Over(r.done)
	r.backdate(outputs)
	maps.Copy(r.done, outputs)
	r.isShown = false
}
