package farm

import (
	"context"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/auth"
	"github.com/kiln/kiln/server/internal/intake"
)

func TestWhatANewerBuildSupersedes(t *testing.T) {
	for name, c := range map[string]struct {
		origin       string
		older, newer *kilnv1.Overrides
		want         kilnv1.State
	}{
		"the same job":         {kilnv1.OriginClient, &kilnv1.Overrides{Arches: []string{"ppc64le"}}, &kilnv1.Overrides{Arches: []string{"ppc64le"}}, cancelled},
		"a job for any node":   {kilnv1.OriginRetry, nil, &kilnv1.Overrides{Node: "x86_64"}, cancelled},
		"another architecture": {kilnv1.OriginClient, &kilnv1.Overrides{Arches: []string{"ppc64le"}}, &kilnv1.Overrides{Arches: []string{"x86_64"}}, queued},
		"another node":         {kilnv1.OriginClient, &kilnv1.Overrides{Node: "ppc64le"}, &kilnv1.Overrides{Node: "x86_64"}, queued},
		"a release":            {kilnv1.OriginRelease, nil, nil, queued},
		"a bisection":          {kilnv1.OriginBisect, nil, nil, queued},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			for _, arch := range []string{"ppc64le", "x86_64"} {
				_, err := b.Connect(b.t.Context(), nodeToken(arch), &kilnv1.Hello{Protocol: 1, Instance: "1", Machine: &kilnv1.Machine{Slots: 1, Arch: arch}})
				must(t, err)
			}
			b.restart() // With the nodes offline, jobs stay queued.
			b.submitCheckout(c.origin, c.older)
			b.submitCheckout(kilnv1.OriginClient, c.newer)
			b.expect(c.want, 0)
		})
	}
}

func (b *bench) submitCheckout(origin string, overrides *kilnv1.Overrides) {
	b.t.Helper()
	_, _, err := b.intake.SubmitOrder(context.Background(), auth.Caller{Token: developer}, intake.Order{Owner: developer.GetUser(), Origin: origin}, &kilnv1.SubmitBuildRequest{
		Source: &kilnv1.Source{Tree: b.tree[:]}, Project: &kilnv1.Project{System: "make"}, Overrides: overrides, Checkout: "here", Supersede: true})
	must(b.t, err)
}

func TestAJobThatAStackWaitsForIsSupersededOnlyWithThatStack(t *testing.T) {
	b := newBench(t)
	b.Limits.QueuedBuildsPerUser = 10
	b.connect("a", "1")
	b.restart()
	submit := func(checkout string, below uint64) uint64 {
		request := &kilnv1.SubmitBuildRequest{Source: &kilnv1.Source{Tree: b.tree[:]}, Project: &kilnv1.Project{System: "make"}, Checkout: checkout, Supersede: true}
		if below != 0 {
			request.Recipe = &kilnv1.SubmitBuildRequest_RecipeFile{RecipeFile: &kilnv1.RecipeFile{Text: []byte("uses: {below: ../below}")}}
			request.UsedBuilds = map[string]uint64{"below": below}
		}
		build, _, err := b.intake.Submit(context.Background(), auth.Caller{Token: developer}, request)
		must(t, err)
		return build.GetId()
	}
	expect := func(want kilnv1.State, ids ...uint64) {
		t.Helper()
		for _, id := range ids {
			if build, err := b.Build(id); err != nil || build.GetState() != want {
				t.Errorf("got %v, %v; want %v", build, err, want)
			}
		}
	}
	ucx := submit("ucx", 0)
	ucc := submit("ucc", ucx)
	ompi, mpich := submit("ompi", ucc), submit("mpich", ucx)

	newUCX := submit("ucx", 0)
	newUCC := submit("ucc", newUCX)
	expect(queued, ucx, ucc, ompi, mpich)
	b.restart()
	newOMPI := submit("ompi", newUCC)
	expect(cancelled, ucc, ompi)
	expect(queued, ucx, mpich)
	newMPICH := submit("mpich", newUCX)
	expect(cancelled, ucx, mpich)
	expect(queued, newUCX, newUCC, newOMPI, newMPICH)
}
