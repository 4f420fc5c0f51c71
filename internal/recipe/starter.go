package recipe

import (
	_ "embed"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

//go:embed starter.yaml.tmpl
var starterTemplate string

// starterSDK is an SDK that a project can use, and the argument that turns it on.
type starterSDK struct{ Name, Argument string }

// WriteStarter writes a commented recipe for what a tree holds.
func WriteStarter(w io.Writer, tree fs.FS, project *kilnv1.Project) error {
	scripts, _ := fs.Glob(tree, "contrib/configure-*")
	page, err := template.New("").Funcs(template.FuncMap{"upper": strings.ToUpper, "join": strings.Join}).Parse(starterTemplate)
	if err != nil {
		return err
	}
	system := buildsystem.Named(project.GetSystem())
	return page.Execute(w, struct {
		Name, System, ConfigureArg string
		Systems, Steps, Scripts    []string
		SDKs                       []starterSDK
	}{
		project.GetName(), project.GetSystem(), system.ExampleConfigureArg,
		buildsystem.Names(), exampleSteps(system),
		slices.DeleteFunc(scripts, func(script string) bool { return CheckName(path.Base(script)) != nil }),
		mentionedSDKs(tree, project.GetSystem()),
	})
}

// exampleSteps returns all the steps of a build system. For no build system, it returns the usual ones.
func exampleSteps(system buildsystem.System) []string {
	return slices.DeleteFunc(slices.Clone(builtinSteps), func(step string) bool {
		if system.Name == "" {
			return step == StepAutogen
		}
		return step != StepAudit && system.Commands[step] == nil
	})
}

func mentionedSDKs(tree fs.FS, system string) []starterSDK {
	text := append(readHeads(tree, autoconfSources...), readHeads(tree, mainFiles()...)...)
	var sdks []starterSDK
	for _, name := range []string{"cuda", "doca"} {
		sdk, mention := starterSDK{Name: name}, `(?i)\b`+name
		switch {
		case system == Autotools:
			sdk.Argument, mention = "--with-"+name+"=${"+HomeVariable(name)+"}", `AC_ARG_WITH\(\s*\[?`+name+`\]?\s*,`
		case system == CMake && name == "cuda":
			sdk.Argument = "-DCUDAToolkit_ROOT=${CUDA_HOME}"
		}
		if regexp.MustCompile(mention).Match(text) {
			sdks = append(sdks, sdk)
		}
	}
	return sdks
}
