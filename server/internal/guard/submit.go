package guard

import (
	"context"
	"os"
	"strconv"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/revision"
	"github.com/kiln/kiln/internal/vcs/source"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
	"github.com/kiln/kiln/server/internal/intake"
	"github.com/kiln/kiln/server/internal/mirror"
)

// learnt is what a guard finds out about a ref's head while it submits that, even if the build is then refused.
type learnt struct {
	recipeDigest []byte
	usedRefs     []*kilnv1.UsedRef
	rewrite      rewrite
}

func (d *draft) learn(due *kilnv1.GuardRef, l learnt) {
	if ref := d.GetRefs()[due.Title()]; ref != nil {
		ref.RecipeDigest, ref.UsedRefs = l.recipeDigest, l.usedRefs
		l.rewrite.apply(ref, due.GetCommit())
	}
}

// submit fetches a ref's head, and queues its build. Asked again for the same due key, it returns the same build.
func (g *guard) submit(ref *kilnv1.GuardRef) (_ *kilnv1.Build, l learnt, err error) {
	if err := g.Content.CheckRoom(); err != nil {
		return nil, l, err
	} else if ref.GetKind() == pull {
		build, err := g.submitPull(ref)
		return build, l, err
	} else if err := g.mirror.Update(g.life, ref.GetCommit(), ""); err != nil {
		return nil, l, err
	}
	order, branchName := g.order(kilnv1.OriginGuard), ""
	if ref.GetKind() == branch {
		branchName, l.rewrite = ref.GetName(), g.findRewrite(ref)
		order.Adjust = func(jobs []recipe.Job) ([]recipe.Job, error) {
			l.usedRefs = g.usedRefs(ref, jobs)
			return jobs, nil
		}
	}
	c, err := g.checkOut(g.life, g.exporter("refs", g.mirror.Locator()), ref.GetCommit(), branchName)
	if err != nil {
		return nil, l, err
	} else if c.recipe != nil && !g.settings.GetOwnRecipe() {
		l.recipeDigest = digestOf(c.recipe.GetText())
	}
	build, err := g.submitCommit(g.life, c, order, g.request(ref.GetDue(), g.settings.GetTargets()...))
	return build, l, err
}

func (g *guard) submitPull(ref *kilnv1.GuardRef) (*kilnv1.Build, error) {
	number, _ := strconv.Atoi(ref.GetName())
	if err := g.mirror.Update(g.life, ref.GetCommit(), forge.PullRef(g.settings.GetForge().GetKind(), number)); err != nil {
		return nil, err
	}
	granted, err := g.grantFor(ref)
	if err != nil {
		return nil, err
	}
	c, err := g.checkOut(g.life, g.exporter("pulls", g.mirror.RestrictedLocator(g.branchHeads())), ref.GetCommit(), "")
	if err != nil {
		return nil, err
	}
	order := g.order(kilnv1.OriginPull)
	order.Owner, order.Adjust = kilnv1.PullOwner(g.name, number), granted.limit
	return g.submitCommit(g.life, c, order, g.request(ref.GetDue(), g.settings.GetTargets()...))
}

// order fixes the recipe's name. Otherwise a commit could choose whose workspaces it shares.
func (g *guard) order(origin string) intake.Order {
	return intake.Order{Owner: kilnv1.GuardOwner(g.name), Origin: origin, Guard: g.name, RecipeName: g.settings.GetRecipeName()}
}

func (g *guard) request(key string, targets ...string) *kilnv1.SubmitBuildRequest {
	return &kilnv1.SubmitBuildRequest{IdempotencyKey: key, Overrides: overridesOf(g.settings, targets)}
}

func overridesOf(settings *kilnv1.Guard, targets []string) *kilnv1.Overrides {
	overrides := &kilnv1.Overrides{Targets: targets, Strict: true, Clean: settings.GetClean(), Uses: settings.GetUses()}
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

// A commit is checked out, and ready to be submitted.
type commit struct {
	*source.Checkout
	project *kilnv1.Project
	// recipe is its own, or nil.
	recipe *kilnv1.RecipeFile
}

func (g *guard) checkOut(ctx context.Context, exporter *revision.Exporter, hash, branchName string) (c commit, err error) {
	if c.Checkout, err = exporter.Take(ctx, hash, branchName, g.Content.Limit()); err != nil {
		return c, err
	}
	root, err := os.OpenRoot(exporter.Project()) // The commit's symlinks must not lead into the coordinator's files.
	if err != nil {
		return c, err
	}
	defer root.Close()
	c.project = recipe.Detect(root.FS(), g.name)
	if c.recipe, err = g.readRecipe(root.FS()); !g.settings.GetOwnRecipe() {
		err = nil // It is only compared with the stored one.
	}
	return c, err
}

func (g *guard) submitCommit(ctx context.Context, c commit, order intake.Order, request *kilnv1.SubmitBuildRequest) (*kilnv1.Build, error) {
	request.Project, request.Recipe = c.project, &kilnv1.SubmitBuildRequest_RecipeName{RecipeName: g.settings.GetRecipeName()}
	if g.settings.GetOwnRecipe() {
		request.Recipe = &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: c.recipe}
	}
	build, err := g.Intake.SubmitCheckout(ctx, order, request, c.Checkout)
	if err == nil {
		_ = c.Remember() // Without it, the next one only reads more.
	}
	return build, err
}
