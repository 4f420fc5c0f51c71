package submit

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/cli/internal/worktree"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A Layer is one working tree of a stack.
type Layer struct {
	dir     string
	request *kilnv1.SubmitBuildRequest
	recipe  *recipe.Recipe
	// uses are the working trees below it, by their names.
	uses  map[string]*Layer
	build *kilnv1.Build
	// imageFrom is the first job whose image and packages it has taken over.
	imageFrom *recipe.Job
}

// stack is the working trees that one build uses, directly or not. Each is built once, for all the jobs that need it.
type stack struct {
	*Submitter
	limits *kilnv1.Limits
	given  *kilnv1.Overrides
	layers map[string]*Layer // by directory
	// started lists the builds that were started, the lowest layer first.
	started []*Layer
}

// SubmitWithStack submits the working trees that a request uses, and then the request itself. If a submit fails, it cancels the earlier ones.
func (s *Submitter) SubmitWithStack(ctx context.Context, offer client.Offer, request *kilnv1.SubmitBuildRequest, p Project) (
	build *kilnv1.Build, below []*Layer, remembered func(), err error,
) {
	if below, err = s.submitStack(ctx, request, p.dir, p.limits); err == nil {
		build, remembered, err = s.submit(ctx, offer, request, p)
	}
	if err != nil {
		s.AbandonStack(ctx, below)
	}
	return build, below, remembered, err
}

// submitStack starts the builds of the trees that a request uses, and names them in the request. On an error it still returns
// those it started.
func (s *Submitter) submitStack(ctx context.Context, request *kilnv1.SubmitBuildRequest, dir string, limits *kilnv1.Limits) ([]*Layer, error) {
	all := &stack{Submitter: s, limits: limits, given: request.GetOverrides(), layers: map[string]*Layer{}}
	top := &Layer{dir: dir, request: request, uses: map[string]*Layer{}}
	var err error
	if top.recipe, err = all.topRecipe(ctx, request); top.recipe == nil {
		return nil, err
	}
	all.layers[dir] = top
	if err := all.plan(top, nil); err != nil {
		return nil, err
	}
	err = all.submitBelow(ctx, top)
	return all.started, err
}

// topRecipe returns the request's recipe, or nil if it can use no tree. It leaves an invalid recipe for the coordinator to report.
func (s *stack) topRecipe(ctx context.Context, request *kilnv1.SubmitBuildRequest) (*recipe.Recipe, error) {
	file := request.GetRecipeFile()
	if name := request.GetRecipeName(); name != "" && len(s.given.GetUses()) == 0 {
		return nil, nil //nolint:nilnil // See above.
	} else if name != "" {
		stored, err := s.Farm.GetRecipe(ctx, &kilnv1.GetRecipeRequest{Name: name})
		if err != nil {
			return nil, err
		}
		file = &kilnv1.RecipeFile{Path: "recipe " + name, Text: stored.GetRecipe().GetText()}
	}
	parsed, _ := recipe.Parse(file.GetPath(), file.GetText(), s.limits.GetRecipeBytes())
	return parsed, nil
}

func (s *stack) expand(l *Layer, overrides *kilnv1.Overrides) ([]recipe.Job, error) {
	return l.recipe.Expand(l.request.GetProject(), overrides, int(s.limits.GetJobsPerBuild()))
}

// plan has the layers below l build what its jobs need. above are the directories on the way to it.
func (s *stack) plan(l *Layer, above []string) error {
	if slices.Contains(above, l.dir) {
		return exit.Usagef("these trees use each other: %s; take one out of uses", strings.Join(append(above, l.dir), " → "))
	}
	jobs, err := s.expand(l, l.request.GetOverrides())
	for _, job := range jobs {
		for _, use := range job.Uses {
			// Someone else's recipe does not get to choose which of the user's directories are sent.
			if use.IsPath() && (l.request.GetRecipeName() == "" || s.given.GetUses()[use.Name] != "") && err == nil {
				err = s.want(l, job, use)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.uses)) {
		if err == nil {
			err = s.plan(l.uses[name], append(slices.Clip(above), l.dir))
		}
	}
	return err
}

// want adds a job's counterpart to those that a used tree is built for.
func (s *stack) want(user *Layer, job recipe.Job, use recipe.Use) error {
	used, err := s.layerAt(resolveTree(user.dir, use.From), use)
	if err != nil {
		return err
	} else if other := user.uses[use.Name]; other != nil && other != used {
		return exit.Usagef("%s is %s in one target and %s in another; give the two other names", use.Name, other.dir, used.dir)
	}
	user.uses[use.Name] = used
	overrides := used.request.GetOverrides()
	if len(used.recipe.Targets()) == 0 {
		return s.buildLike(used, user, job)
	}
	candidates, err := s.expand(used, s.inheritedOptions(used.recipe, "*"))
	if i := recipe.Counterpart(job, candidates); err == nil && i < 0 {
		return exit.Usagef("%s uses %s, and %s has no such target; give both recipes the target %s", job.Name, use.Name, worktree.RecipeIn(used.dir), job.Target)
	} else if err == nil && !slices.Contains(overrides.GetTargets(), candidates[i].Name) {
		overrides.Targets = append(overrides.Targets, candidates[i].Name)
	}
	return err
}

func resolveTree(from, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		from, _ = os.UserHomeDir()
		path = rest
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(from, path)
}

func (s *stack) layerAt(path string, use recipe.Use) (*Layer, error) {
	dir, err := worktree.Find(path)
	if err != nil {
		return nil, exit.Usagef("uses: %s is not a directory; check it out there, or give --use %s=DIR", path, use.Name)
	} else if known := s.layers[dir]; known != nil {
		return known, nil
	}
	l := &Layer{dir: dir, uses: map[string]*Layer{}}
	if l.request, err = s.Request(&Options{}, workingTree(dir, s.limits)); err != nil {
		return nil, err
	}
	file := l.request.GetRecipeFile()
	if l.recipe, err = recipe.Parse(file.GetPath(), file.GetText(), s.limits.GetRecipeBytes()); err != nil {
		return nil, err
	}
	l.request.Overrides, s.layers[dir] = s.inheritedOptions(l.recipe), l
	return l, nil
}

// inheritedOptions returns the options for a lower layer: those that say where to build, and none that say what.
func (s *stack) inheritedOptions(to *recipe.Recipe, targets ...string) *kilnv1.Overrides {
	uses := maps.Clone(s.given.GetUses())
	maps.DeleteFunc(uses, func(name, _ string) bool { return !to.Uses(name) })
	var packages []string
	if len(s.given.GetImages()) > 0 { // Otherwise the lower tree may have no image to add them to.
		packages = s.given.GetPackages()
	}
	return &kilnv1.Overrides{Targets: targets, Arches: slices.Clone(s.given.GetArches()), Sdks: s.given.GetSdks(), Labels: s.given.GetLabels(), Node: s.given.GetNode(),
		Images: slices.Clone(s.given.GetImages()), Packages: packages, Emulate: s.given.GetEmulate(),
		Clean: s.given.GetClean(), KeepGoing: s.given.GetKeepGoing(), NoRepair: s.given.GetNoRepair(), Strict: s.given.GetStrict(), Uses: uses}
}

func (s *stack) submitBelow(ctx context.Context, user *Layer) error {
	user.request.UsedBuilds = map[string]uint64{}
	for _, name := range slices.Sorted(maps.Keys(user.uses)) {
		l := user.uses[name]
		if l.build == nil {
			l.request.Priority, l.request.Supersede, l.request.OnlyForUse = user.request.GetPriority(), user.request.GetSupersede(), true
			if err := s.submitBelow(ctx, l); err != nil {
				return err
			}
			build, remembered, err := s.submit(ctx, s.Farm.OfferBuild, l.request, workingTree(l.dir, s.limits))
			if err != nil {
				return err
			}
			remembered()
			l.build, s.started = build, append(s.started, l)
		}
		user.request.UsedBuilds[name] = l.build.GetId()
	}
	return nil
}

// FollowStack follows the builds that one uses, and says on stderr how each ended. It cancels none.
func (s *Submitter) FollowStack(ctx context.Context, layers []*Layer, o follow.Options) error {
	for _, l := range layers {
		build, err := s.Track(ctx, l.build.GetId(), s.NewProgress(o.Verbose), o.Verbose, func(*kilnv1.Build) {})
		if err != nil {
			return err
		}
		s.OnStderr(worktree.PathFromHere(l.dir)).Conclude(ctx, build, !o.Verbose)
	}
	return nil
}

// AbandonStack cancels the lower builds of a stack whose top build will not run.
func (s *Submitter) AbandonStack(ctx context.Context, layers []*Layer) {
	for _, l := range slices.Backward(layers) {
		if build, _ := s.Farm.Build(context.WithoutCancel(ctx), l.build.GetId()); !cmp.Or(build, l.build).GetState().Ended() {
			_ = s.Abandon(ctx, l.build.GetId()) // It has said what became of it.
		}
	}
}
