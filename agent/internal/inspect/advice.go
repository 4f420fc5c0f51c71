package inspect

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/kiln/kiln/agent/internal/advice"
	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// advise looks for evidence on the causes of a step's failure.
func (in *Inspector) advise(ctx context.Context, step *kilnv1.Step, causes []diagnose.Cause) {
	const patience = 20 * time.Second // That is for a slow file server. It seldom takes one.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	env := in.Env
	scene := advice.Scene{Source: env.Places.Source, Build: env.Places.Build, Arch: env.Machine.GetArch(), System: env.System.Name, LogTail: string(in.Log.Tail(step)), Ask: in.ask,
		IsDelivered: func(path string) bool { return path == "." || env.Delivered(path) != 0 },
		Settings:    slices.Concat(env.Commands.ConfigureArgs, env.Commands.MakeArgs, env.Vars.List()),
		MakeArgs:    env.Commands.MakeArgs,
		InSandbox:   env.Node.Sandbox.Enabled(), InImage: env.Image != nil, HasNetwork: env.Spec.GetNetwork() || env.Node.Machine.GetOpenNetwork() != ""}
	in.showFiles(&scene)
	for _, name := range []string{recipe.StepMake, recipe.StepInstall, recipe.StepCheck} {
		if record := in.Workspace.Record(name); in.hasReached(name) {
			scene.Calls = slices.AppendSeq(scene.Calls, record.CompilerCalls())
		}
	}
	if slices.Contains([]string{recipe.StepMake, recipe.StepInstall, recipe.StepCheck}, step.GetName()) {
		scene.FailedCalls = in.Workspace.Record(step.GetName()).FailedCalls()
	}
	advice.Improve(ctx, scene, causes)
}

// showFiles gives a scene the files as the steps have seen them, and also the node's other SDKs.
func (in *Inspector) showFiles(scene *advice.Scene) {
	env, hidden := in.Env, in.Env.Hidden()
	if scene.Files = env.Files; !env.Files.IsImage() {
		scene.Files = rootfs.Of("/")
	}
	own := []string{env.Places.Stage, env.Places.Home, env.Places.Temp, env.Places.Prefix}
	show := func(from, to string) {
		if from, err := filepath.EvalSymlinks(from); err == nil {
			scene.Files, own = scene.Files.With(from, to), append(own, to, from)
		}
	}
	for _, view := range slices.Backward(env.SDKs) {
		if scene.SDKs = append(scene.SDKs, advice.SDK{Name: view.GetName(), Dir: view.Home, IsGiven: true}); view.Use != nil {
			show(view.GetPath(), view.Home)
		}
	}
	for _, sdk := range slices.Concat(env.Machine.GetSdks(), env.Node.Machine.GetSdks()) {
		if !slices.ContainsFunc(scene.SDKs, func(known advice.SDK) bool { return known.Name == sdk.GetName() }) {
			if scene.SDKs = append(scene.SDKs, advice.SDK{Name: sdk.GetName(), Dir: sdk.GetPath()}); env.Image == nil || !env.Files.Exists(sdk.GetPath()) {
				show(sdk.GetPath(), sdk.GetPath())
			}
		}
	}
	show(env.Dirs.Source(), env.Places.Source)
	show(env.Places.HostBuild, env.Places.Build)
	scene.IsHidden = func(path string) bool {
		return hidden(path) && !slices.ContainsFunc(own, func(dir string) bool { return disk.Within(path, dir) })
	}
}

// ask runs one of the system's programs in the job's sandbox.
func (in *Inspector) ask(ctx context.Context, argv ...string) string {
	const systemPath = "/usr/bin:/bin" // The job's own PATH may lead to its tree.
	if argv[0] = in.Env.Files.LookPath(systemPath, argv[0]); argv[0] == "" {
		return ""
	}
	var output bytes.Buffer
	process := in.Env.Process(map[string]string{"PATH": systemPath, "LC_ALL": "C", "HOME": "/nonexistent"}, "/", nil, argv)
	process.Output, process.Network = &output, false
	if exit, err := in.Env.Node.Sandbox.Run(ctx, process); err != nil || exit.Code != 0 {
		return ""
	}
	return output.String()
}
