package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/outputs"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/spelling"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// CheckExpectations checks each expectation right after the step that decides it, so that a job fails before a pointless make.
func (in *Inspector) CheckExpectations(ctx context.Context, after string) error {
	switch {
	case after == recipe.StepConfigure && in.Env.Spec.GetSystem() == recipe.Autotools, after == recipe.StepMake:
		return in.CheckDefines()
	case after == recipe.StepInstall:
		return in.checkInstalled(ctx)
	}
	return nil
}

// failIfUnmet records the findings and returns a failure, if there are any.
func (in *Inspector) failIfUnmet(findings []*kilnv1.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	for _, f := range findings {
		f.Kind, f.Severity, f.Fingerprint = finding.FeatureMissing, finding.Error, finding.Fingerprint(finding.FeatureMissing, in.Env.Spec.GetRecipeName(), f.GetSubject())
		in.Log.Notef("expect: %s", f.GetSummary())
	}
	in.findings = append(in.findings, findings...)
	return &verdict.Failure{Reason: "the build is not what the recipe expects", Kind: finding.FeatureMissing}
}

// CheckDefines checks the macros that the recipe expects, unless that has been done.
func (in *Inspector) CheckDefines() error {
	expect := in.Env.Spec.GetExpect()
	// The macros of an autotools project are recorded even if the recipe expects none.
	if in.defines != nil || in.Env.Spec.GetSystem() != recipe.Autotools && len(expect.GetDefines())+len(expect.GetNoDefines()) == 0 {
		return nil
	}
	in.readDefines()
	defines := in.defines
	var findings []*kilnv1.Finding
	for _, wanted := range expect.GetDefines() {
		if !isDefined(defines, wanted) {
			findings = append(findings, in.missingDefine(defines, wanted))
		}
	}
	for _, unwanted := range expect.GetNoDefines() {
		if name, _, _ := strings.Cut(unwanted, "="); isDefined(defines, unwanted) {
			findings = append(findings, &kilnv1.Finding{
				Subject: name, Summary: fmt.Sprintf("configure turned %s on, which the recipe forbids.", name),
				Evidence: []string{"#define " + name + " " + defines[name]},
				Remedy:   "configure found it on this node by itself. Turn it off with its --without or --disable argument.",
			})
		}
	}
	return in.failIfUnmet(findings)
}

func (in *Inspector) missingDefine(defines map[string]string, wanted string) *kilnv1.Finding {
	name, _, _ := strings.Cut(wanted, "=")
	f := &kilnv1.Finding{Subject: name, Summary: fmt.Sprintf("configure went on without %s: no generated header defines it.", name)}
	if value, defined := defines[name]; defined {
		f.Summary = fmt.Sprintf("configure defined %s as %s, and the recipe expects %s.", name, value, strings.Replace(wanted, "=", " to be ", 1))
	}
	f.Remedy = "Look in config.log, among the artifacts of 'kiln get', for the test that failed, and check the argument that should turn it on."
	if nearest, edits := spelling.Nearest(name, slices.Sorted(maps.Keys(defines))); edits > 0 && edits <= 2 {
		f.Remedy += fmt.Sprintf(" Or does expect mean %s?", nearest)
	}
	f.Evidence = in.configureLinesAbout(name)
	return f
}

// configureLinesAbout returns configure's last lines about the feature of a macro such as HAVE_CUDA.
func (in *Inspector) configureLinesAbout(macro string) []string {
	const maxLines, shortestWord = 4, 3
	words := slices.DeleteFunc(strings.Split(strings.ToLower(macro), "_"), func(word string) bool {
		return len(word) < shortestWord || slices.Contains([]string{"have", "has", "with", "use", "enable", "support", in.Env.Spec.GetRecipeName()}, word)
	})
	var said []string
	for _, step := range in.Result.GetSteps() {
		for line := range strings.Lines(string(in.Log.Tail(step))) {
			lower := strings.ToLower(line)
			if step.GetName() == recipe.StepConfigure && !strings.HasPrefix(line, "config.status") &&
				slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) }) {
				said = append(said, joblog.PlainLine(line))
			}
		}
	}
	return said[max(0, len(said)-maxLines):]
}

func (in *Inspector) checkInstalled(ctx context.Context) error {
	expect := in.Env.Spec.GetExpect()
	if len(expect.GetFiles())+len(expect.GetNoFiles())+len(expect.GetNoNeeded()) == 0 {
		return nil
	}
	_, installed, _, err := outputs.Installed(in.Env)
	if err != nil {
		return err
	}
	match := func(pattern string) int {
		return slices.IndexFunc(installed, func(m tree.Member) bool { return doublestar.MatchUnvalidated(pattern, m.Path) })
	}
	var findings []*kilnv1.Finding
	for _, pattern := range expect.GetFiles() {
		if match(pattern) < 0 {
			findings = append(findings, &kilnv1.Finding{
				Subject: pattern, Summary: fmt.Sprintf("Nothing that was installed matches %s.", pattern),
				Remedy: "configure probably left that part out: see its summary in the log. The pattern is relative to the prefix.",
			})
		}
	}
	for _, pattern := range expect.GetNoFiles() {
		if i := match(pattern); i >= 0 {
			file := joblog.PlainLine(installed[i].Path)
			findings = append(findings, &kilnv1.Finding{
				Subject: pattern, File: file, Summary: fmt.Sprintf("%s was installed, which the recipe forbids.", file),
				Remedy: "Turn that part off with its --without or --disable argument.",
			})
		}
	}
	needed, err := in.forbiddenNeeds(ctx)
	return cmp.Or(err, in.failIfUnmet(append(findings, needed...)))
}

func (in *Inspector) forbiddenNeeds(ctx context.Context) ([]*kilnv1.Finding, error) {
	patterns := in.Env.Spec.GetExpect().GetNoNeeded()
	if len(patterns) == 0 || !in.Installed {
		return nil, nil
	}
	report, _, err := in.auditInstalled(ctx)
	var findings []*kilnv1.Finding
	for _, pattern := range patterns {
		var needs []elfcheck.Need
		for _, need := range report.Needs {
			// libcuda and libcuda.so both mean libcuda.so.1.
			if library := path.Base(need.Library); doublestar.MatchUnvalidated(pattern, library) || doublestar.MatchUnvalidated(pattern+".*", library) {
				needs = append(needs, need)
			}
		}
		if len(needs) > 0 {
			findings = append(findings, forbiddenNeed(needs))
		}
	}
	return findings, err
}

func forbiddenNeed(needs []elfcheck.Need) *kilnv1.Finding {
	const maxShown = 5
	file, library := joblog.PlainLine(needs[0].File), joblog.PlainLine(needs[0].Library)
	f := &kilnv1.Finding{
		Subject: library, File: file, Summary: fmt.Sprintf("%s needs %s, which the recipe forbids.", file, library),
		Remedy: "Take the library off that link line, or load it with dlopen, so that the file also loads where the library is absent.",
	}
	for _, need := range needs[:min(len(needs), maxShown)] {
		f.Evidence = append(f.Evidence, joblog.PlainLine(need.File+" needs "+need.Library))
	}
	return f
}
