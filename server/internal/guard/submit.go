package guard

import (
	"context"
	"os"
	"slices"
	"strconv"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/mirror"
	"github.com/kiln/kiln/server/internal/refusal"
)

// submit fetches a ref's head, and queues its build. Asked again for the same due key, it returns the same build.
func (g *guard) submit(ref *kilnv1.GuardRef) (*kilnv1.Build, error) {
	order, exporter := g.order(kilnv1.OriginGuard), g.exporter("refs", g.mirror.Locator())
	var branchName, forgesRef string
	if ref.GetKind() == branch {
		branchName = ref.GetName()
	} else if number, _ := strconv.Atoi(ref.GetName()); ref.GetKind() == pull {
		order.Owner, order.Origin, order.Adjust = kilnv1.PullOwner(g.name, number), kilnv1.OriginPull, g.checkPullJobs
		exporter, forgesRef = g.exporter("pulls", g.mirror.RestrictedLocator(g.branchHeads())), forge.PullRef(g.settings.GetForge().GetKind(), number)
	}
	if err := g.Content.CheckRoom(); err != nil {
		return nil, err
	} else if err := g.mirror.Update(g.life, ref.GetCommit(), forgesRef); err != nil {
		return nil, err
	}
	return g.submitCommit(g.life, exporter, ref.GetCommit(), branchName, order, g.request(ref.GetDue(), g.settings.GetTargets()...))
}

// checkPullJobs keeps a stranger's code from the lab's network, unless the guard allows it there.
func (g *guard) checkPullJobs(jobs []recipe.Job) ([]recipe.Job, error) {
	if i := slices.IndexFunc(jobs, func(j recipe.Job) bool { return j.Spec.GetNetwork() }); i >= 0 && !g.settings.GetPullNetwork() {
		return nil, refusal.New(refusal.Unfit, "%s has network: true, which a pull request does not get; take that out, or add the guard again with --pull-network", jobs[i].Name)
	}
	jobs = slices.DeleteFunc(jobs, func(j recipe.Job) bool { return j.Run != nil && !g.settings.GetPullNetwork() }) // A run shares its nodes' network.
	for _, j := range jobs {
		j.Spec.NoProvisioning = len(j.Spec.GetProvision()) > 0 && !g.settings.GetPullNetwork()
	}
	return jobs, nil
}

func (g *guard) order(origin string) intake.Order {
	return intake.Order{Owner: kilnv1.GuardOwner(g.name), Origin: origin, Guard: g.name}
}

func (g *guard) request(key string, targets ...string) *kilnv1.SubmitBuildRequest {
	return &kilnv1.SubmitBuildRequest{IdempotencyKey: key, Recipe: &kilnv1.SubmitBuildRequest_RecipeName{RecipeName: g.settings.GetRecipeName()},
		Overrides: overridesOf(g.settings, targets)}
}

func overridesOf(settings *kilnv1.Guard, targets []string) *kilnv1.Overrides {
	overrides := &kilnv1.Overrides{Targets: targets, Strict: true}
	if settings.GetTest() {
		overrides.Tests = &kilnv1.TestOptions{}
	}
	return overrides
}

func (g *guard) branchHeads() (commits []string) {
	for _, ref := range g.current().GetRefs() {
		if ref.GetKind() == branch {
			commits = append(commits, ref.GetCommit())
		}
	}
	return commits
}

// exporter returns an exporter for a directory that no other worker uses.
func (g *guard) exporter(dir string, locator *mirror.Locator) *revision.Exporter {
	return &revision.Exporter{GitDir: g.mirror.GitDir(), Dir: g.dir + "/" + dir, Locate: locator.Locate, WriteLimit: new(g.Content.Limit())}
}

func (g *guard) submitCommit(ctx context.Context, exporter *revision.Exporter, commit, branchName string, order intake.Order,
	request *kilnv1.SubmitBuildRequest) (*kilnv1.Build, error) {
	checkout, err := exporter.Take(ctx, commit, branchName, g.Content.Limit())
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(exporter.Project()) // The commit's symlinks must not lead into the coordinator's files.
	if err != nil {
		return nil, err
	}
	defer root.Close()
	request.Project = recipe.Detect(root.FS(), g.name)
	build, err := g.Intake.SubmitCheckout(ctx, order, request, checkout)
	if err == nil {
		_ = checkout.Remember() // Without it, the next one only reads more.
	}
	return build, err
}
