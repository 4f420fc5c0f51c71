package submit

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/home"
	"github.com/kiln/kiln/cli/internal/saves"
	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/prose"
	"github.com/kiln/kiln/internal/transport"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A watchLoop is one run of `kiln build --watch`.
type watchLoop struct {
	*Submitter
	options *Options
	top     string
	limits  *kilnv1.Limits
	saves   *saves.Watcher
	// sent is the request of the last build, whose tree is the Submitter's checkout.
	sent *kilnv1.SubmitBuildRequest
	// hasVerdict is false if the last try gave no verdict. Then any save tries again.
	hasVerdict bool
}

func (s *Submitter) buildOnSaves(ctx context.Context, o *Options, top string, limits *kilnv1.Limits) error {
	recipes, err := recipePaths(o, top)
	if err != nil {
		return err
	}
	w := &watchLoop{Submitter: s, options: o, top: top, limits: limits}
	if w.saves, err = saves.Watch(ctx, top, recipes); err != nil {
		return err
	}
	defer w.saves.Close()
	if kind := saves.NetworkFileSystem(top); kind != "" {
		s.Status.Linef("%s the tree is on %s, where only saves that are made on this machine are seen.", s.Status.Paint(term.Yellow, "warning:"), kind)
	}
	for {
		saved, err := w.buildOnce(ctx)
		if err = w.reportRecoverable(ctx, err); err != nil {
			return err
		}
		if err := w.awaitChange(ctx, saved); err != nil {
			return err
		}
	}
}

// recipePaths returns the files that may hold the recipe. They count though they are ignored, or outside the tree.
func recipePaths(o *Options, top string) ([]string, error) {
	if o.file == "" {
		return []string{filepath.Join(top, recipe.FileNames[0]), filepath.Join(top, recipe.FileNames[1])}, nil
	}
	if info, err := os.Stat(o.file); err != nil {
		return nil, exit.Usagef("the recipe: %w", err)
	} else if !info.Mode().IsRegular() {
		return nil, exit.Usagef("--watch reads the recipe for each build, and %s is not a file", o.file)
	}
	path, err := filepath.Abs(o.file)
	return []string{path}, err
}

// reportRecoverable shows an error after which a save may help, and returns any other.
func (w *watchLoop) reportRecoverable(ctx context.Context, err error) error {
	switch code := status.Code(err); {
	case err == nil:
	case ctx.Err() != nil, code == codes.Unauthenticated, code == codes.PermissionDenied:
		return err
	default:
		w.hasVerdict = false
		w.Status.Linef("kiln: %s", w.Describe(err))
	}
	return nil
}

// buildOnce builds the tree as it is, and reports whether a save came meanwhile.
func (w *watchLoop) buildOnce(ctx context.Context) (saved bool, err error) {
	if transport.IsUnix(w.Farm.Address) { // A local farm ends when it has been idle for long.
		if err := w.reconnect(ctx); err != nil {
			return false, err
		}
	}
	request, err := w.Request(w.options, workingTree(w.top, w.limits))
	if err != nil {
		return false, err
	}
	build, _, remembered, err := w.SubmitWithStack(ctx, w.Farm.OfferBuild, request, workingTree(w.top, w.limits))
	if err != nil {
		return false, err
	}
	remembered()
	w.sent, w.options.Overrides.Clean = request, false
	id, progress := build.GetId(), w.NewProgress(w.options.Follow.Verbose)
	canceller := w.startCanceller(ctx, build, progress)
	build, err = w.Track(ctx, id, progress, w.options.Follow.Verbose, canceller.observe)
	saved = canceller.stop()
	if err != nil && ctx.Err() != nil {
		return false, w.Abandon(ctx, id)
	} else if err != nil {
		return saved, err
	}
	return saved, w.reportWatched(ctx, build, saved)
}

func (w *watchLoop) reconnect(ctx context.Context) error {
	old := w.Farm
	if err := w.Connect(ctx); err != nil {
		w.Farm = old
		return err
	}
	old.Close()
	return nil
}

func (w *watchLoop) reportWatched(ctx context.Context, build *kilnv1.Build, saved bool) error {
	state := build.GetState()
	w.hasVerdict = state == kilnv1.State_STATE_PASSED || state == kilnv1.State_STATE_FAILED
	if saved && state == kilnv1.State_STATE_CANCELLED && !w.JSON {
		w.Out.Linef("Build %d is outdated, and was cancelled.", build.GetId())
		return nil
	}
	return w.PrintEnded(ctx, build, w.options.Follow)
}

// awaitChange returns when there is something to build. saved says that a save has been seen already.
func (w *watchLoop) awaitChange(ctx context.Context, saved bool) error {
	for announced := false; ; announced, saved = true, true {
		if saved && w.announceChange(ctx) {
			return ctx.Err()
		}
		if !announced {
			w.Status.Linef("%s", w.Status.Paint(term.Faint, "Watching for saves. Ctrl-C stops."))
		}
		select {
		case <-w.saves.Saved:
		case err := <-w.saves.Failed:
			return err
		case <-ctx.Done():
			return exit.Interrupted
		}
	}
}

// announceChange says why a build is due, if one is.
func (w *watchLoop) announceChange(ctx context.Context) bool {
	edits, err := w.edits(ctx)
	if ctx.Err() != nil || err == nil && len(edits) == 0 && w.hasVerdict {
		return false
	}
	reason := "Building again." // That also reports err.
	if len(edits) > 0 {
		reason = term.OneLine(prose.FirstFew(edits, 3, ", "), false) + " changed."
	}
	w.Status.Linef("\n%s", w.Status.Paint(term.Bold, reason))
	return true
}

// edits lists the files that differ from those of the last build.
func (w *watchLoop) edits(ctx context.Context) ([]string, error) {
	dirs, err := home.Find()
	if err != nil || w.sent == nil {
		return nil, err
	}
	checkout, err := source.Take(ctx, w.top, filepath.Join(dirs.Cache, "trees"), treeLimit(w.limits))
	if err != nil {
		return nil, err
	}
	edits, err := checkout.EditsSince(w.checkout)
	if len(edits) > 0 || err != nil {
		return edits, err
	}
	request, err := w.Request(w.options, workingTree(w.top, w.limits))
	if err != nil || proto.Equal(request.GetRecipeFile(), w.sent.GetRecipeFile()) {
		return nil, err
	}
	return []string{cmp.Or(request.GetRecipeFile().GetPath(), w.sent.GetRecipeFile().GetPath())}, nil
}
