package inspect

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// This file warns of what a passing build has silently left out.

func (in *Inspector) warn(kind, subject, summary, remedy string) {
	in.findings = append(in.findings, &kilnv1.Finding{Kind: kind, Severity: finding.Warning, Subject: subject, Summary: summary, Remedy: remedy,
		Fingerprint: finding.Fingerprint(kind, in.Env.Spec.GetRecipeName(), subject)})
	in.Log.Notef("warning: %s", summary)
}

// onlyMakeOutput matches output that has only make's own messages.
var onlyMakeOutput = regexp.MustCompile(`\A(make(\[\d+\])?: .*\n)*\z`)

// WarnOfNoTests warns if a check step passed without running a test.
func (in *Inspector) WarnOfNoTests(spec *kilnv1.StepSpec, step *kilnv1.Step) {
	count, known := in.Log.Analyzer().TestsRun()
	// automake always prints a summary of the tests that it has run. Other makefiles need not.
	silent := !known && spec.GetCommand() == "" && (in.Env.Spec.GetSystem() == recipe.Autotools || onlyMakeOutput.Match(in.Log.Tail(step)))
	if known && count == 0 || silent {
		in.warn(finding.NoTests, recipe.StepCheck, "check passed, but shows no sign of having run a test.",
			"Turn the tests on with configure's argument for them, or give the command that runs them as commands.check.")
	}
}

// WarnOfUnusedSDKs warns of SDKs that the build ignored. It is called after the last step, if make has run.
func (in *Inspector) WarnOfUnusedSDKs(ctx context.Context) error {
	for _, view := range in.Env.SDKs {
		name := view.GetName()
		if view.Use.GetIndirect() {
			continue
		}
		if used, err := in.hasUsed(ctx, view); err != nil {
			return err
		} else if used {
			continue
		}
		in.warn(finding.FeatureMissing, name, fmt.Sprintf("The job requires %s, but the build shows no sign of having used it.", name),
			fmt.Sprintf("Tell the build where it is, as with --with-%s=${%s}. To have such a build fail, add expect: {defines: [...]}.", name, recipe.HomeVariable(name)))
	}
	return nil
}

// hasUsed reports whether the build used an SDK. It tries the cheapest evidence first.
func (in *Inspector) hasUsed(ctx context.Context, view *jobenv.SDK) (bool, error) {
	resolved, _ := in.Env.Files.Resolve(view.GetPath())
	homes := []string{view.GetPath(), view.Home, cmp.Or(resolved, view.Home)}
	record := in.Workspace.Record(recipe.StepMake)
	isInside := func(path string) bool {
		return slices.ContainsFunc(homes, func(home string) bool { return disk.Within(path, home) })
	}
	// If make was not traced, there is no proof that it ignored the SDK.
	if record.Untraced != "" || record.HasRead(isInside) || slices.ContainsFunc(homes, in.Log.Mentions) || in.definesSupportFor(view.GetName()) {
		return true, nil
	}
	if !in.Installed {
		return false, nil
	}
	report, _, err := in.auditInstalled(ctx)
	return slices.ContainsFunc(report.Needs, func(need elfcheck.Need) bool { return isInside(need.ResolvedIn) }), err
}

// definesSupportFor looks for HAVE_CUDA, OPAL_CUDA_SUPPORT and their like.
func (in *Inspector) definesSupportFor(sdk string) bool {
	word := strings.TrimSuffix(recipe.HomeVariable(sdk), "_HOME")
	support := regexp.MustCompile(`(^|_)((HAVE|HAS|WITH|USE|ENABLE)_` + word + `|` + word + `_(SUPPORT|ENABLED|FOUND))$`)
	for name := range in.defines {
		if support.MatchString(name) && isDefined(in.defines, name) {
			return true
		}
	}
	return false
}

// WarnOfHiddenModules warns of a module in a home directory. The sandbox hides it, so the build would use the system's software instead.
func (in *Inspector) WarnOfHiddenModules(earlierPath, path string) {
	if len(in.Env.Spec.GetModules()) == 0 {
		return
	}
	hidden := in.Env.Hidden()
	for _, dir := range filepath.SplitList(path) {
		if filepath.IsAbs(dir) && !slices.Contains(filepath.SplitList(earlierPath), dir) && disk.IsDir(dir) && hidden(dir) {
			dir = joblog.PlainLine(dir)
			in.warn(finding.FeatureMissing, dir, fmt.Sprintf("The modules put %s on the PATH, but the sandbox hides it.", dir),
				fmt.Sprintf("Start the agent with --mount %s.", filepath.Dir(dir)))
		}
	}
}
