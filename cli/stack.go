package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// A layer is one working tree of a stack.
type layer struct {
	dir     string
	request *kilnv1.SubmitBuildRequest
	recipe  *recipe.Recipe
	// uses are the working trees below it, by their names.
	uses  map[string]*layer
	build *kilnv1.Build
}

// stack is the working trees that one build uses, directly or not. Each is built once, for all the jobs that need it.
type stack struct {
	*app
	limits *kilnv1.Limits
	given  *kilnv1.Overrides
	layers map[string]*layer // by directory
	// started has the lowest first.
	started []*layer
}

// submitWithStack is submit, after that of each tree below. If one fails, it cancels the others.
func (a *app) submitWithStack(ctx context.Context, offer client.Offer, request *kilnv1.SubmitBuildRequest, p project) (
	build *kilnv1.Build, below []*layer, remembered func(), err error,
) {
	if below, err = a.submitStack(ctx, request, p.dir, p.limits); err == nil {
		build, remembered, err = a.submit(ctx, offer, request, p)
	}
	if err != nil {
		a.abandonStack(ctx, below)
	}
	return build, below, remembered, err
}

// submitStack starts the builds of the trees that a request uses, and names them in it. Of those that it returns, some may go with an error.
func (a *app) submitStack(ctx context.Context, request *kilnv1.SubmitBuildRequest, dir string, limits *kilnv1.Limits) ([]*layer, error) {
	s := &stack{app: a, limits: limits, given: request.GetOverrides(), layers: map[string]*layer{}}
	top := &layer{dir: dir, request: request, uses: map[string]*layer{}}
	var err error
	if top.recipe, err = s.topRecipe(ctx, request); top.recipe == nil {
		return nil, err
	}
	s.layers[dir] = top
	if err := s.plan(top, nil); err != nil {
		return nil, err
	}
	err = s.submitBelow(ctx, top)
	return s.started, err
}

// topRecipe is nil where no tree can be used. What is wrong with a recipe, the coordinator says.
func (s *stack) topRecipe(ctx context.Context, request *kilnv1.SubmitBuildRequest) (*recipe.Recipe, error) {
	file := request.GetRecipeFile()
	if name := request.GetRecipeName(); name != "" && len(s.given.GetUses()) == 0 {
		return nil, nil //nolint:nilnil // See above.
	} else if name != "" {
		stored, err := s.farm.GetRecipe(ctx, &kilnv1.GetRecipeRequest{Name: name})
		if err != nil {
			return nil, err
		}
		file = &kilnv1.RecipeFile{Path: "recipe " + name, Text: stored.GetRecipe().GetText()}
	}
	parsed, _ := recipe.Parse(file.GetPath(), file.GetText(), s.limits.GetRecipeBytes())
	return parsed, nil
}

func (s *stack) expand(l *layer, overrides *kilnv1.Overrides) ([]recipe.Job, error) {
	return l.recipe.Expand(l.request.GetProject(), overrides, int(s.limits.GetJobsPerBuild()))
}

// plan has the layers below l build what its jobs need. above are the directories on the way to it.
func (s *stack) plan(l *layer, above []string) error {
	if slices.Contains(above, l.dir) {
		return wrongUsage("these trees use each other: %s; take one out of uses", strings.Join(append(above, l.dir), " → "))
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
func (s *stack) want(user *layer, job recipe.Job, use recipe.Use) error {
	used, err := s.layerAt(resolveTree(user.dir, use.From), use)
	if err != nil {
		return err
	} else if other := user.uses[use.Name]; other != nil && other != used {
		return wrongUsage("%s is %s in one target and %s in another; give the two other names", use.Name, other.dir, used.dir)
	}
	user.uses[use.Name] = used
	overrides := used.request.GetOverrides()
	if len(used.recipe.Targets()) == 0 {
		if arch := job.Requirements.GetArch(); arch != "" && !slices.Contains(overrides.GetArches(), arch) {
			overrides.Arches = append(overrides.Arches, arch)
		}
		return nil
	}
	candidates, err := s.expand(used, s.passedDown(used.recipe, "*"))
	if i := recipe.Counterpart(job, candidates); err == nil && i < 0 {
		return wrongUsage("%s uses %s, and %s has no such target; give both recipes the target %s", job.Name, use.Name, recipeIn(used.dir), job.Target)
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

func (s *stack) layerAt(path string, use recipe.Use) (*layer, error) {
	dir, err := treeDir(path)
	if err != nil {
		return nil, wrongUsage("uses: %s is not a directory; check it out there, or give --use %s=DIR", path, use.Name)
	} else if known := s.layers[dir]; known != nil {
		return known, nil
	}
	l := &layer{dir: dir, uses: map[string]*layer{}}
	if l.request, err = s.request(&buildOptions{}, workingTree(dir, s.limits)); err != nil {
		return nil, err
	}
	file := l.request.GetRecipeFile()
	if l.recipe, err = recipe.Parse(file.GetPath(), file.GetText(), s.limits.GetRecipeBytes()); err != nil {
		return nil, err
	}
	l.request.Overrides, s.layers[dir] = s.passedDown(l.recipe), l
	return l, nil
}

// passedDown has the flags that say where to build, and none that say what.
func (s *stack) passedDown(to *recipe.Recipe, targets ...string) *kilnv1.Overrides {
	uses := maps.Clone(s.given.GetUses())
	maps.DeleteFunc(uses, func(name, _ string) bool { return !to.Uses(name) })
	return &kilnv1.Overrides{Targets: targets, Arches: slices.Clone(s.given.GetArches()), Sdks: s.given.GetSdks(), Labels: s.given.GetLabels(), Node: s.given.GetNode(),
		Clean: s.given.GetClean(), NoRepair: s.given.GetNoRepair(), Strict: s.given.GetStrict(), Uses: uses}
}

func (s *stack) submitBelow(ctx context.Context, user *layer) error {
	user.request.UsedBuilds = map[string]uint64{}
	for _, name := range slices.Sorted(maps.Keys(user.uses)) {
		l := user.uses[name]
		if l.build == nil {
			l.request.Priority, l.request.Supersede, l.request.OnlyForUse = user.request.GetPriority(), user.request.GetSupersede(), true
			if err := s.submitBelow(ctx, l); err != nil {
				return err
			}
			build, remembered, err := s.submit(ctx, s.farm.OfferBuild, l.request, workingTree(l.dir, s.limits))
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

// followStack follows the builds that one uses, and says on stderr how each ended. It cancels none.
func (a *app) followStack(ctx context.Context, layers []*layer, o followOptions) error {
	for _, l := range layers {
		build, err := a.track(ctx, l.build.GetId(), a.newProgress(o.verbose), o.verbose, func(*kilnv1.Build) {})
		if err != nil {
			return err
		}
		aside := &app{out: a.status, status: a.status, farm: a.farm, treeDir: wayTo(l.dir)}
		aside.conclude(ctx, build, !o.verbose)
	}
	return nil
}

// abandonStack cancels the builds that were started for one which will not run.
func (a *app) abandonStack(ctx context.Context, layers []*layer) {
	for _, l := range slices.Backward(layers) {
		if build, _ := a.farm.Build(context.WithoutCancel(ctx), l.build.GetId()); !cmp.Or(build, l.build).GetState().Ended() {
			_ = a.abandon(ctx, l.build.GetId()) // It has said what became of it.
		}
	}
}
