package guard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

// A grant is what a pull request's jobs may have. They run a stranger's code.
type grant struct {
	network bool
	// base is the branch whose recipe sets the limits, and baseJobs are its jobs.
	// It is "" if the recipe is a stored one, which a pull request cannot change.
	base     string
	baseJobs []recipe.Job
}

func (g *guard) grantFor(request *kilnv1.GuardRef) (grant, error) {
	granted := grant{network: g.settings.GetPullNetwork()}
	if !g.settings.GetOwnRecipe() {
		return granted, nil
	}
	base := g.current().GetRefs()[(&kilnv1.GuardRef{Kind: branch, Name: request.GetBase()}).Title()]
	if base.GetCommit() == "" {
		return granted, fmt.Errorf("the guard does not follow %s, whose recipe says what a pull request may have", request.GetBase())
	}
	c, err := g.checkOut(g.life, g.exporter("refs", g.mirror.Locator()), base.GetCommit(), base.GetName())
	if err != nil {
		return granted, err
	}
	// A branch with an invalid recipe grants nothing, and a pull request can still mend it.
	if parsed, err := recipe.Parse(c.recipe.GetPath(), c.recipe.GetText(), g.Limits.GetRecipeBytes()); err == nil {
		granted.baseJobs, _ = parsed.Expand(c.project, overridesOf(g.settings, g.settings.GetTargets()), int(g.Limits.GetJobsPerBuild()))
	}
	granted.base = base.GetName()
	return granted, nil
}

// limit takes from a pull request's jobs what they can do without, and refuses them if they ask for more than is granted.
func (gr grant) limit(jobs []recipe.Job) ([]recipe.Job, error) {
	jobs = slices.DeleteFunc(jobs, func(j recipe.Job) bool { return j.Run != nil && !gr.network }) // A run shares its nodes' network.
	for _, j := range jobs {
		if j.Spec.GetNetwork() && !gr.network {
			return nil, refusal.New(refusal.Unfit, "%s has network: true, which a pull request does not get; take that out, or add the guard again with --pull-network", j.Name)
		} else if more := gr.excess(j); more != "" {
			return nil, refusal.New(refusal.Unfit, "%s asks for %s, which the recipe of %s does not give it; a maintainer must make that change there", j.Name, more, gr.base)
		}
		j.Spec.Secrets = nil
		if wanted := j.Requirements; wanted != nil {
			wanted.Capabilities = slices.DeleteFunc(wanted.GetCapabilities(), func(name string) bool { return name == kilnv1.CapSecrets })
		}
		j.Spec.NoProvisioning = len(j.Spec.GetProvision()) > 0 && !gr.network
	}
	return jobs, nil
}

// excess names something that a job asks for, and that the base branch does not have for the same target.
func (gr grant) excess(j recipe.Job) string {
	if gr.base == "" {
		return ""
	}
	var alike []recipe.Job
	for _, base := range gr.baseJobs {
		if base.Target == j.Target {
			alike = append(alike, base)
		}
	}
	for _, p := range privileges {
		if p.amount(j) > 0 && !slices.ContainsFunc(alike, func(base recipe.Job) bool { return p.amount(base) >= p.amount(j) }) {
			return p.name
		}
	}
	// The coordinator could pull a private image, and a job can read all that it uses.
	image := j.Image.GetReference()
	if image != "" && !slices.ContainsFunc(gr.baseJobs, func(base recipe.Job) bool { return base.Image.GetReference() == image }) {
		return "the image " + image
	}
	for _, use := range j.Uses {
		if !slices.ContainsFunc(gr.baseJobs, func(base recipe.Job) bool { return slices.Contains(base.Uses, use) }) {
			return "the install of " + cmp.Or(use.From, use.Name)
		}
	}
	return ""
}

// privileges are what a job takes from the lab beyond a slot.
var privileges = []struct {
	name   string
	amount func(recipe.Job) int64
}{
	{"the network", func(j recipe.Job) int64 { return oneIf(j.Spec.GetNetwork()) }},
	{"provision, which has the network", func(j recipe.Job) int64 { return oneIf(len(j.Spec.GetProvision()) > 0) }},
	{"more GPUs", func(j recipe.Job) int64 { return int64(j.Requirements.GetGpus()) }},
	{"more RDMA devices", func(j recipe.Job) int64 { return int64(j.Requirements.GetRdmaDevices()) }},
	{"a node to itself", func(j recipe.Job) int64 { return oneIf(j.Requirements.GetExclusive()) }},
	{"a longer timeout", func(j recipe.Job) int64 { return int64(j.Spec.GetTimeout().AsDuration() - recipe.DefaultTimeout) }},
	{"more nodes in a run", func(j recipe.Job) (nodes int64) {
		for _, group := range j.Run.GetGroups() {
			nodes += int64(group.GetNodes())
		}
		return nodes
	}},
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
