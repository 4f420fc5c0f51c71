package submit

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/app"
	"github.com/kiln/kiln/cli/internal/cmdline"
	"github.com/kiln/kiln/cli/internal/complete"
	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/cli/internal/follow"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Options are the flags and arguments that say what to build, and where.
type Options struct {
	Dir, Ref         string
	Watch, Supersede bool
	Overrides        kilnv1.Overrides
	Follow           follow.Options

	file, recipe            string
	sdks, labels, env, uses []string
	priority                int32
}

// AddRecipeFlags adds the flags that choose the recipe and override its keys.
func AddRecipeFlags(a *app.App, command *cobra.Command, o *Options) {
	flags := command.Flags()
	flags.StringVarP(&o.file, "file", "f", "", "read the recipe from `FILE`, or - for stdin, and not from the tree's kiln.yaml")
	flags.StringVar(&o.recipe, "recipe", "", "use the stored recipe `NAME`")
	flags.StringArrayVarP(&o.Overrides.Targets, "target", "t", nil, "build only this `TARGET` or job; may be a glob, and repeated")
	flags.StringVar(&o.Overrides.Until, "until", "", "stop after `STEP`; check adds the tests to a recipe that has no steps, and takes nothing away")
	flags.BoolVar(&o.Overrides.Clean, "clean", false, "reuse nothing from earlier builds")
	flags.BoolVarP(&o.Overrides.KeepGoing, "keep-going", "k", false, "go on after a file fails to compile, and report every one")
	flags.StringSliceVar(&o.Overrides.Arches, "arch", nil, "build for `ARCH`: x86_64, ppc64le or aarch64; repeat it for a matrix")
	flags.StringArrayVar(&o.Overrides.Images, "image", nil, "build in `IMAGE`: a registry's, a .sif file, an OCI archive, or none; repeat it for a matrix")
	flags.StringSliceVar(&o.Overrides.Packages, "package", nil, "add the package `NAME` to the image; may be repeated")
	flags.BoolVar(&o.Overrides.Emulate, "emulate", false, "run the image under qemu-user if the farm has no node of its architecture")
	flags.StringArrayVar(&o.sdks, "sdk", nil, "require the SDK `NAME[=VERSION]`; repeat a name for a matrix")
	flags.StringArrayVar(&o.labels, "label", nil, "require a node with the label `KEY=VALUE`")
	flags.StringVar(&o.Overrides.Node, "node", "", "build on the node `NAME`")
	flags.StringArrayVar(&o.env, "env", nil, "set `NAME=VALUE` for every step")
	flags.BoolVar(&o.Overrides.NoRepair, "no-repair", false, "use the SDKs exactly as they are")
	flags.StringArrayVar(&o.uses, "use", nil, "build against `NAME=FROM`: another tree's path, a recipe's last passing build, GUARD@BRANCH, or a build's id")
	flags.Int32Var(&o.priority, "priority", 0, "from -10 to 10; each of `N` points is worth ten minutes in the queue")
	command.MarkFlagsMutuallyExclusive("file", "recipe")
	complete.Flag(command, "arch", complete.Arches)
	complete.Flag(command, "recipe", complete.FromFarm(a, complete.RecipeNames))
	complete.Flag(command, "node", complete.FromFarm(a, complete.NodeNames))
	complete.Flag(command, "target", complete.Targets)
}

// ReadArgs takes DIR and the arguments for configure from the command line, and checks the flags.
func (o *Options) ReadArgs(command *cobra.Command, args []string) error {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, o.Overrides.ConfigureArgs = args[:dash], args[dash:]
	}
	return o.ReadDir(args)
}

// ReadDir takes DIR from args, and checks the flags.
func (o *Options) ReadDir(args []string) error {
	if len(args) > 1 {
		return exit.Usagef("%q is one argument too many; arguments for configure go after --", args[1])
	} else if len(args) == 1 {
		o.Dir = args[0]
	}
	if o.Watch && o.Follow.Detach {
		return exit.Usagef("--watch follows each build, so it does not go with --detach")
	} else if o.Watch && o.file == "-" {
		return exit.Usagef("--watch reads the recipe for each build, so it needs a file, and not stdin")
	}
	for _, sdk := range o.sdks {
		o.Overrides.Sdks = append(o.Overrides.Sdks, recipe.ParseSDK(sdk))
	}
	env, err := cmdline.Assignments("--env", o.env)
	if err != nil {
		return err
	}
	o.Overrides.Env = env
	if o.Overrides.Labels, err = cmdline.Labels(o.labels); err != nil {
		return err
	}
	return cmp.Or(o.readImages(), o.readUses())
}

// readImages makes paths absolute, since a recipe's are relative to its tree.
func (o *Options) readImages() error {
	here, _ := os.Getwd()
	for i, text := range o.Overrides.GetImages() {
		image, err := recipe.ParseImage(text)
		if err != nil {
			return exit.Usagef("--image: %w", err)
		}
		o.Overrides.Images[i] = resolveImage(here, image)
	}
	return nil
}

func resolveImage(from, image string) string {
	if recipe.IsImageFile(image) {
		return resolveTree(from, image)
	}
	return image
}

// readUses makes paths absolute, since a recipe's are relative to its tree.
func (o *Options) readUses() error {
	given, err := cmdline.Assignments("--use", o.uses)
	here, _ := os.Getwd()
	o.Overrides.Uses = map[string]string{}
	for _, variable := range given {
		use := recipe.Use{Name: strings.ToLower(variable.GetName()), From: variable.GetValue()}
		if use.IsPath() {
			use.From = resolveTree(here, use.From)
		}
		o.Overrides.Uses[use.Name] = use.From
	}
	return err
}
