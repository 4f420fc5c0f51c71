package releases

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/attest"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/intake"
)

// outcome is what a release is packed from. All of its builds have passed.
type outcome struct {
	// dist and second may be nil.
	main, dist, proof, second *kilnv1.Build
	// packageProofs has nil for each job with none.
	packageProofs []*kilnv1.Build
	source        *kilnv1.Source
	tarball       sourceTarball
}

// drive runs a release's builds and packs its files. The later builds wait for the first ones, which decide what they build and
// on which nodes.
func (d *driver) drive(ctx context.Context) error {
	var o outcome
	for _, stage := range []func(context.Context, *outcome) error{d.buildCommit, d.buildAgain, d.compare, d.pack} {
		if err := stage(ctx, &o); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) buildCommit(ctx context.Context, o *outcome) (err error) {
	r := d.release
	if o.source, err = d.Store.Source(r.GetBuildId()); err != nil {
		return err
	}
	if r.GetDistCommand() != "" {
		err = d.derive(ctx, &r.DistBuildId, attest.ForDist, intake.Derivation{Adjust: func(jobs []recipe.Job) []recipe.Job { return forDist(jobs, r) }})
	}
	if err == nil {
		err = d.awaitAll(ctx, awaited{r.GetBuildId(), "the build", &o.main}, awaited{r.GetDistBuildId(), "making the source tarball", &o.dist})
	}
	if err == nil {
		err = cmp.Or(d.checkOutputs(o.main), d.noteUses(r, o.main))
	}
	if err == nil {
		o.tarball, err = d.findTarball(o)
	}
	return err
}

func (d *driver) buildAgain(ctx context.Context, o *outcome) error {
	r := d.release
	proofs, err := d.provePackages(ctx, o) // They are quick, so they go first.
	if err != nil {
		return err
	}
	configure, err := d.trees.Lookup(o.tarball.tree, "configure")
	if err == nil {
		err = d.derive(ctx, &r.ProofBuildId, attest.ForProof, intake.Derivation{Source: &kilnv1.Source{Tree: o.tarball.tree[:]},
			Adjust: func(jobs []recipe.Job) []recipe.Job { return forProof(jobs, o.dist != nil && configure.Kind != 0) }})
	}
	if err == nil && r.GetReproduce() {
		err = d.derive(ctx, &r.SecondBuildId, attest.ForReproduction,
			intake.Derivation{Adjust: func(jobs []recipe.Job) []recipe.Job { return forSecondBuild(jobs, o.main, d.Farm.Nodes()) }})
	}
	if err != nil {
		return err
	}
	return d.awaitAll(ctx, append(proofs, awaited{r.GetProofBuildId(), "building from " + o.tarball.name, &o.proof},
		awaited{r.GetSecondBuildId(), "the second build", &o.second})...)
}

// derive queues one of the release's builds and records its id, unless that has been done.
func (d *driver) derive(ctx context.Context, id *uint64, purpose string, derivation intake.Derivation) error {
	if *id != 0 {
		return nil
	}
	main, err := d.Farm.Build(d.release.GetBuildId())
	if err != nil {
		return err
	}
	derivation.From, derivation.Key = main, fmt.Sprintf("release/%d/%s", main.GetId(), purpose)
	build, err := d.Intake.Derive(ctx, derivation)
	if err != nil {
		return fmt.Errorf("queueing the %s build: %w", purpose, err)
	}
	*id = build.GetId()
	return d.save(d.release)
}

// awaited is a build to wait for, its name in a verdict, and where to store it. The id is 0 if the release does not need the build.
type awaited struct {
	id    uint64
	what  string
	build **kilnv1.Build
}

// awaitAll waits for the builds, and returns as soon as one does not pass. A broken source tarball then shows long before the
// targets are built.
func (d *driver) awaitAll(ctx context.Context, all ...awaited) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, a := range slices.DeleteFunc(all, func(a awaited) bool { return a.id == 0 }) {
		group.Go(func() (err error) {
			*a.build, err = d.await(ctx, a.id, a.what)
			return err
		})
	}
	return group.Wait()
}

// await returns a build once it has passed. If the build does not pass, the error is the release's verdict.
func (d *driver) await(ctx context.Context, id uint64, what string) (*kilnv1.Build, error) {
	var build *kilnv1.Build
	err := d.Farm.Watch(ctx, &kilnv1.WatchBuildRequest{Id: id}, func(update *kilnv1.WatchBuildResponse) error {
		build = cmp.Or(update.GetBuild(), build)
		return nil
	})
	if err = cmp.Or(err, context.Cause(ctx)); err != nil || build.GetState() == kilnv1.State_STATE_PASSED {
		return build, err
	}
	reason := what + " " + strings.Replace(build.GetState().Word(), "cancelled", "was cancelled", 1)
	if i := slices.IndexFunc(build.GetJobs(), func(j *kilnv1.Job) bool { return j.GetState() == build.GetState() }); i >= 0 {
		job := build.GetJobs()[i]
		reason += fmt.Sprintf(" (%s: %s)", job.GetName(), job.GetReason())
	}
	return nil, &verdict{build.GetState(), fmt.Sprintf("%s; see 'kiln show %d'", reason, id)}
}

func failed(format string, args ...any) error {
	return &verdict{kilnv1.State_STATE_FAILED, fmt.Sprintf(format, args...)}
}

// passedJobs returns the jobs of a passed build, except the skipped ones.
func passedJobs(build *kilnv1.Build) []*kilnv1.Job {
	return slices.DeleteFunc(slices.Clone(build.GetJobs()), func(j *kilnv1.Job) bool { return j.GetState() != kilnv1.State_STATE_PASSED })
}

func (d *driver) checkOutputs(build *kilnv1.Build) error {
	for _, job := range passedJobs(build) {
		if _, published, err := d.publishedBy(job); err != nil {
			return err
		} else if job.LastAttempt().GetResult().GetInstalledTree() == nil && len(published) == 0 {
			return failed("%s installed nothing, so it has nothing to release; give it an install step or publish, or choose targets with -t", job.GetName())
		}
	}
	return nil
}

// text makes bytes of a tree or a log fit for a record.
func text(raw string) string { return strings.ToValidUTF8(raw, "?") }
