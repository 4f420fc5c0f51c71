// Package warm runs a job's steps in a kept workspace, and does only what a clean build would do differently.
// Package reuse makes the decisions. This one carries them out: it traces, undoes, asks make, and tries again.
package warm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/nodefiles"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Kind is how a step is reused.
type Kind uint8

// The kinds of step.
const (
	// Setup is the recipe's setup lines, which run before each build.
	Setup Kind = iota
	// Script is reused as a whole or not at all, as autogen and configure are.
	Script
	// Recipes is reused recipe by recipe, as make and install are.
	Recipes
	// Tests always runs, but the programs that it compiles are kept.
	Tests
	// Own always runs, untraced. Nothing that it makes is kept.
	Own
)

// Step is one step, ready to run.
type Step struct {
	Name    string
	Kind    Kind
	Process sandbox.Process
	// Conditions are all that its outputs depend on, beside files.
	Conditions []reuse.Condition
	// Outdated, if set, says why it must run though its inputs are as they were.
	Outdated string
	// Stage has the directories that it installs to, as it sees them.
	Stage []string
	// IsLast says that no later step will need this one's outputs.
	IsLast bool
	// Cache and SharedResults may be nil.
	Cache         *ccache.JobCache
	SharedResults SharedResults
	Host          Host
}

// Host is the job's side of a step.
type Host interface {
	// RunClock counts time towards the job's timeout until pause is called. It is for a process that does not go through Execute.
	RunClock(ctx context.Context) (_ context.Context, pause func())
	// Execute runs one of the step's processes into the log. It returns nil if that passed, and a *verdict.Failure if it failed.
	Execute(ctx context.Context, launch Launch) error
	// Warnings returns the warnings that the last process printed.
	Warnings() []diagnose.Warning
	// WasJoined reports whether a shell has been in the job's sandbox.
	WasJoined() bool
	Notef(format string, args ...any)
}

// Launch is a process to execute.
type Launch struct {
	// Reason says why the step runs.
	Reason string
	// Process has an Output only if it must appear neither in the log nor in the result.
	Process sandbox.Process
	// IsPart is true for a part of a script that runs in the place of the whole.
	IsPart bool
	Run    func(context.Context, sandbox.Process) (sandbox.Exit, error)
}

// SharedResults exchanges a script's results with other workspaces.
type SharedResults interface {
	// FetchResult returns a result that is valid in world, or nil. Its files are among the node's blobs, and origin says which job made it.
	FetchResult(ctx context.Context, world reuse.World) (record *reuse.Record, origin string)
	// ShareResult must be called after a FetchResult that returned nil. record is nil if there is nothing to offer.
	ShareResult(ctx context.Context, record *reuse.Record)
}

// Node is what the builders on a node share.
type Node struct {
	Sandbox *sandbox.Sandbox
	Tracing tracer.Method
	Digests *nodefiles.Digests
}

// Options set a builder up.
type Options struct {
	Node
	Workspace *workspace.Workspace
	// Dirs has the directory for each of trace.Tops, as the steps see it.
	Dirs map[string]string
	// Edits are how the tree differs from the workspace's last.
	Edits []tree.Change
	// NodeIdentity changes when the node does, as far as that can be told without a trace.
	NodeIdentity func() blob.Digest
}

// Builder takes one workspace through a job's steps, in their order.
type Builder struct {
	Options
	files workspace.Files
	// done has the outputs of the steps so far. position counts those steps, except the ones that run make.
	done     reuse.Outputs
	position int
	// hasMade is true once a step with recipes has run.
	hasMade bool
	// isShown is true if the disk holds exactly the outputs in done.
	isShown bool
}

// New returns a builder for a workspace that has just been updated.
func New(options Options) *Builder {
	options.NodeIdentity = sync.OnceValue(options.NodeIdentity)
	return &Builder{Options: options, files: options.Workspace.Files(), done: reuse.Outputs{}}
}

// ErrDiscarded says that the workspace is inconsistent. The steps can start again after its next update.
var ErrDiscarded = errors.New("the workspace cannot be reused")

// Outcome is how a step was done.
type Outcome struct {
	Reused bool
	// Origin says whose result was taken, if not this workspace's.
	Origin string
}

// Run brings a step's outputs up to date. Its error is that of the host's last Execute, or the node's.
func (b *Builder) Run(ctx context.Context, step Step) (outcome Outcome, err error) {
	r := b.newRun(step)
	switch step.Kind {
	case Setup:
		err = r.setUp(ctx)
	case Own:
		err = r.runUnrecorded(ctx)
	case Script, Recipes, Tests:
		outcome, err = r.update(ctx)
		maps.Copy(b.done, b.Workspace.Record(step.Name).Outputs)
		b.isShown = false
	}
	b.hasMade = b.hasMade || step.Kind == Recipes || step.Kind == Tests
	if !b.hasMade {
		b.position++
	}
	return outcome, err
}

// AddDir gives the later steps a directory of the workspace. It returns false if a file or a symlink is in the way.
func (b *Builder) AddDir(path string) bool {
	if parent := tree.Parent(path); parent != "" && !b.AddDir(parent) {
		return false
	}
	kind := b.files.View(b.done).State(path, 0).Kind
	if kind == 0 {
		b.done[path], b.isShown = b.files.NewDir(), false
	}
	return kind == 0 || kind == tree.Directory
}

// Outputs returns the outputs of the steps so far. The caller must not change them.
func (b *Builder) Outputs() reuse.Outputs { return b.done }

// Finish leaves on disk what the steps so far have made, and nothing that other steps made in an earlier build.
func (b *Builder) Finish() error {
	if b.isShown {
		return nil
	}
	err := b.show(nil)
	b.isShown = err == nil
	return err
}

// show makes the disk hold the outputs of the steps so far, with further outputs over them.
func (b *Builder) show(more reuse.Outputs) error {
	wanted := maps.Clone(b.done)
	maps.Copy(wanted, more)
	return b.orDiscard(b.files.Show(wanted))
}

func (b *Builder) orDiscard(err error) error {
	if err == nil {
		return nil
	}
	b.Workspace.Discard("the kept outputs could not be put in place")
	return fmt.Errorf("%w: %w", ErrDiscarded, err)
}
