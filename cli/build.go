package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type buildOptions struct {
	followOptions
	dir, file, recipe, ref  string
	sdks, labels, env, uses []string
	overrides               kilnv1.Overrides
	priority                int32
	watch, supersede        bool
}

func (a *app) buildCommand() *cobra.Command {
	o := &buildOptions{}
	command := &cobra.Command{
		Use:   "build [DIR] [flags] [-- CONFIGURE-ARGS]",
		Short: "Build a tree as it is on disk, on every target",
		Long: `Build a tree as it is on disk, on every target of its kiln.yaml, and follow the build.
No recipe is needed: flags say the same. Ctrl-C cancels the build; a lost connection does not.

Without DIR, the tree is the nearest directory of the current checkout that has a kiln.yaml,
or else the nearest that has a configure.ac, or else the current directory.

With --watch, each save that changes the tree or the recipe starts another build, until Ctrl-C.
A build that a save has outdated is cancelled, but only once its autogen and configure have ended.
--clean then holds for the first build, and --json prints one value for each.`,
		Example: `  kiln build
  kiln build --watch
  kiln build -t 'x86-*' --until make
  kiln build --arch x86_64 --arch ppc64le --env CFLAGS=-O0
  kiln build --sdk cuda=12.4 -- --with-cuda='${CUDA_HOME}'
  kiln build ~/src/ucx --recipe ucx-nightly --detach`,
		Args:              o.readArgs,
		ValidArgsFunction: completeDirs,
		RunE:              a.run(func(ctx context.Context, _ []string) error { return a.build(ctx, o) }),
	}
	flags := command.Flags()
	a.addRecipeFlags(command, o)
	flags.StringVar(&o.ref, "ref", "", "build the commit `REV` with its own kiln.yaml, and not what is on disk")
	flags.BoolVar(&o.supersede, "supersede", false, "cancel these jobs in your earlier builds of this tree")
	flags.BoolVarP(&o.watch, "watch", "w", false, "build again on each save")
	o.addFlags(command)
	command.MarkFlagsMutuallyExclusive("ref", "watch")
	return command
}

// addRecipeFlags adds those that say what to build, and where.
func (a *app) addRecipeFlags(command *cobra.Command, o *buildOptions) {
	flags := command.Flags()
	flags.StringVarP(&o.file, "file", "f", "", "read the recipe from `FILE`, or - for stdin, and not from the tree's kiln.yaml")
	flags.StringVar(&o.recipe, "recipe", "", "use the stored recipe `NAME`")
	flags.StringArrayVarP(&o.overrides.Targets, "target", "t", nil, "build only this `TARGET` or job; may be a glob, and repeated")
	flags.StringVar(&o.overrides.Until, "until", "", "stop after `STEP`; check adds the tests to a recipe that has no steps, and takes nothing away")
	flags.BoolVar(&o.overrides.Clean, "clean", false, "reuse nothing from earlier builds")
	flags.StringSliceVar(&o.overrides.Arches, "arch", nil, "build for `ARCH`: x86_64, ppc64le or aarch64; repeat it for a matrix")
	flags.StringArrayVar(&o.sdks, "sdk", nil, "require the SDK `NAME[=VERSION]`; repeat a name for a matrix")
	flags.StringArrayVar(&o.labels, "label", nil, "require a node with the label `KEY=VALUE`")
	flags.StringVar(&o.overrides.Node, "node", "", "build on the node `NAME`")
	flags.StringArrayVar(&o.env, "env", nil, "set `NAME=VALUE` for every step")
	flags.BoolVar(&o.overrides.NoRepair, "no-repair", false, "use the SDKs exactly as they are")
	flags.StringArrayVar(&o.uses, "use", nil, "build against `NAME=FROM`: another tree's path, a recipe's last passing build, or a build's id")
	flags.Int32Var(&o.priority, "priority", 0, "from -10 to 10; each of `N` points is worth ten minutes in the queue")
	command.MarkFlagsMutuallyExclusive("file", "recipe")
	completeFlag(command, "arch", completeArches)
	completeFlag(command, "recipe", a.completeFromFarm(a.recipeNames))
	completeFlag(command, "node", a.completeFromFarm(a.nodeNames))
	completeFlag(command, "target", completeTargets)
}

func (o *buildOptions) readArgs(command *cobra.Command, args []string) error {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, o.overrides.ConfigureArgs = args[:dash], args[dash:]
	}
	return o.read(args)
}

// read takes the DIR of args, and checks the flags.
func (o *buildOptions) read(args []string) error {
	if len(args) > 1 {
		return wrongUsage("%q is one argument too many; arguments for configure go after --", args[1])
	} else if len(args) == 1 {
		o.dir = args[0]
	}
	if o.watch && o.detach {
		return wrongUsage("--watch follows each build, so it does not go with --detach")
	} else if o.watch && o.file == "-" {
		return wrongUsage("--watch reads the recipe for each build, so it needs a file, and not stdin")
	}
	for _, sdk := range o.sdks {
		o.overrides.Sdks = append(o.overrides.Sdks, recipe.ParseSDK(sdk))
	}
	env, err := assignments("--env", o.env)
	if err != nil {
		return err
	}
	o.overrides.Env = env
	if o.overrides.Labels, err = labels(o.labels); err != nil {
		return err
	}
	return o.readUses()
}

// readUses makes paths absolute, since a recipe's are relative to its tree.
func (o *buildOptions) readUses() error {
	given, err := assignments("--use", o.uses)
	here, _ := os.Getwd()
	o.overrides.Uses = map[string]string{}
	for _, variable := range given {
		use := recipe.Use{Name: strings.ToLower(variable.GetName()), From: variable.GetValue()}
		if use.IsPath() {
			use.From = resolveTree(here, use.From)
		}
		o.overrides.Uses[use.Name] = use.From
	}
	return err
}

func (a *app) build(ctx context.Context, o *buildOptions) error {
	dir, err := treeDir(o.dir)
	if err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	farm, err := a.farm.Farm(ctx)
	if err != nil {
		return err
	}
	if a.treeDir = wayTo(dir); o.watch {
		return a.buildOnSaves(ctx, o, dir, farm.GetLimits())
	}
	p := workingTree(dir, farm.GetLimits())
	if o.ref != "" {
		if p, _, err = a.takeRevision(ctx, dir, o.ref, p.limits); err != nil {
			return err
		}
	}
	request, err := a.request(o, p)
	if err != nil {
		return err
	}
	const mostSends = 3
	for sends := 1; ; sends++ {
		build, err := a.buildWithStack(ctx, request, p, o.followOptions)
		if err != nil {
			return err
		}
		if build.GetState() != kilnv1.State_STATE_ERRORED || sends == mostSends || !a.farm.HasLost(ctx, a.checkout) {
			return a.reportNew(ctx, build, o.followOptions)
		}
		a.status.Linef("Build %d met files that were damaged on the coordinator, so they are sent again.", build.GetId())
	}
}

// buildWithStack submits a tree after those that it uses, and follows them all.
func (a *app) buildWithStack(ctx context.Context, request *kilnv1.SubmitBuildRequest, p project, o followOptions) (*kilnv1.Build, error) {
	build, below, remembered, err := a.submitWithStack(ctx, a.farm.OfferBuild, request, p)
	if err != nil {
		return nil, err
	}
	defer remembered()
	if !o.detach {
		err = a.followStack(ctx, below, o)
	}
	if err == nil || ctx.Err() != nil {
		build, err = a.awaitNew(ctx, build, o)
	}
	if ctx.Err() != nil && err != nil {
		a.abandonStack(ctx, below)
	}
	return build, err
}

// request has all of a build but its tree.
func (a *app) request(o *buildOptions, p project) (*kilnv1.SubmitBuildRequest, error) {
	host, _ := os.Hostname()
	request := &kilnv1.SubmitBuildRequest{Project: recipe.Detect(os.DirFS(p.files), filepath.Base(p.dir)), Overrides: &o.overrides,
		Priority: o.priority, Supersede: o.supersede, Checkout: blob.Sum([]byte(host + ":" + p.dir)).String()[:16]}
	request.PreferredArch, _ = recipe.Arch(runtime.GOARCH) // On any other there is no preference.
	return request, a.chooseRecipe(request, o, p)
}

// wayTo returns the path from the current directory, if there is one.
func wayTo(dir string) string {
	here, _ := os.Getwd()
	way, _ := filepath.Rel(here, dir)
	return way
}

// treeDir returns the absolute directory that a DIR argument, or its absence, means.
func treeDir(given string) (string, error) {
	dir, err := filepath.Abs(given)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || !disk.IsDir(dir) {
		return "", wrongUsage("%q is not a directory; name the top of the project", given)
	}
	if given == "" {
		// A configure.ac below a recipe is mostly that of a vendored library.
		return cmp.Or(source.Above(dir, recipeFiles...), source.Above(dir, "configure.ac"), dir), nil
	}
	return dir, nil
}

func (a *app) chooseRecipe(request *kilnv1.SubmitBuildRequest, o *buildOptions, p project) error {
	if o.recipe != "" {
		request.Recipe = &kilnv1.SubmitBuildRequest_RecipeName{RecipeName: o.recipe}
		return nil
	}
	path := cmp.Or(o.file, recipeIn(p.files), recipeIn(p.dir)) // A commit may be older than the recipe.
	if path == "" {
		if above := source.Above(filepath.Dir(p.dir), recipeFiles...); above != "" {
			a.status.Linef("This builds %s alone, and without the recipe in %s.", p.dir, above)
		}
		return nil
	}
	file, err := a.readRecipe(path, p.limits)
	request.Recipe = &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: file}
	return err
}

var recipeFiles = []string{recipe.FileName, "kiln.yml"}

// recipeIn returns the path of a tree's recipe as the user would type it, or "".
func recipeIn(dir string) string {
	for _, name := range recipeFiles {
		if _, err := disk.Lstat(filepath.Join(dir, name)); err == nil {
			return nearby(filepath.Join(dir, name))
		}
	}
	return ""
}

// nearby shortens a path that lies below the current directory.
func nearby(path string) string {
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
