package images

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

var (
	withPackages  = &kilnv1.JobSpec{Packages: []string{"flex"}}
	withProvision = &kilnv1.JobSpec{Provision: []string{"ci/install"}}
	withBoth      = &kilnv1.JobSpec{Packages: withPackages.GetPackages(), Provision: withProvision.GetProvision()}
)

// agent plays an agent's part in an attempt.
type agent struct {
	site    *site
	attempt Attempt
	end     func()
	// task is the last that it was given.
	task *kilnv1.PrepareImageResponse
}

func (s *site) start(base *kilnv1.Image, spec *kilnv1.JobSpec, source blob.Digest) *agent {
	ended := make(chan struct{})
	return &agent{site: s, attempt: Attempt{&kilnv1.JobImage{Id: base.GetId()}, Additions{spec, source}, ended}, end: func() { close(ended) }}
}

// send sends a report, and inspects the images that it is asked to. It returns the step to run, or "" once the image is ready.
func (a *agent) send(ctx context.Context, report *kilnv1.PrepareImageRequest) (step string, err error) {
	for {
		if a.task, err = a.site.NextTask(ctx, a.attempt, report); err != nil || !a.task.GetInspect() {
			return a.task.GetRunStep(), err
		}
		report = &kilnv1.PrepareImageRequest{Image: a.task.GetImage().GetId(), Report: &kilnv1.PrepareImageRequest_Contents{Contents: &kilnv1.ImageContents{Os: "test"}}}
	}
}

func (a *agent) ask() string { return must(a.send(a.site.t.Context(), nil)) }

func (a *agent) reportOf(layer string, reads *kilnv1.TreeReads) *kilnv1.PrepareImageRequest {
	added := &kilnv1.AddedLayer{Step: a.task.GetRunStep(), Layer: a.site.upload(layer), Reads: reads}
	return &kilnv1.PrepareImageRequest{Image: a.task.GetImage().GetId(), Report: &kilnv1.PrepareImageRequest_Added{Added: added}}
}

// add reports the layer of the step that it was given.
func (a *agent) add(layer string, reads *kilnv1.TreeReads) string {
	return must(a.send(a.site.t.Context(), a.reportOf(layer, reads)))
}

// finish runs all the steps that it is given, and returns them. Each layer has its step's name for its content.
func (a *agent) finish(reads *kilnv1.TreeReads) (steps []string) {
	for step := a.ask(); step != ""; step = a.add(step, reads) {
		steps = append(steps, step)
	}
	a.end()
	return steps
}

// askInBackground returns once the agent has an answer, or waits for one. It must be called in a synctest bubble.
func (a *agent) askInBackground() <-chan string {
	step := make(chan string, 1)
	go func() { step <- a.ask() }()
	synctest.Wait()
	return step
}

func TestAStepRunsOnceForItsCommandsAndItsParent(t *testing.T) {
	s := newSite(t)
	base, other, source := s.addFile("base.tar", "base"), s.addFile("other.tar", "other"), s.source(nil)
	const packages, provision = recipe.StepPackages, recipe.StepProvision
	for i, c := range []struct {
		base *kilnv1.Image
		spec *kilnv1.JobSpec
		want []string
	}{
		{base, &kilnv1.JobSpec{}, nil},
		{base, withBoth, []string{packages, provision}},
		{base, withBoth, nil},
		{base, withPackages, nil},
		{base, withProvision, []string{provision}},
		{other, withPackages, []string{packages}},
		{base, &kilnv1.JobSpec{Packages: withBoth.GetPackages(), Provision: []string{"other"}}, []string{provision}},
		{base, &kilnv1.JobSpec{Packages: []string{"bison"}, Provision: withBoth.GetProvision()}, []string{packages, provision}},
		{base, &kilnv1.JobSpec{Provision: withPackages.GetPackages()}, []string{provision}},
	} {
		s.restart()
		a := s.start(c.base, c.spec, source)
		if got := a.finish(nil); !slices.Equal(got, c.want) {
			t.Errorf("job %d ran %q, want %q", i, got, c.want)
		}
		ready := a.task.GetImage()
		if got := s.layersOf(c.base, ready); !slices.Equal(got[1:], recipe.ImageSteps(c.spec)) || ready.GetContents() == nil || ready.GetArch() != "x86_64" {
			t.Errorf("job %d got the layers %q, in %v", i, got, ready)
		}
	}
}

func TestProvisionRunsAgainOnlyIfWhatItUsedHasChanged(t *testing.T) {
	s := newSite(t)
	files := map[string]string{"ci/install": "1", "ci/unused": "1", "debs/a": "1", "main.c": "1"}
	traced := &kilnv1.TreeReads{Paths: [][]byte{[]byte(""), []byte("ci"), []byte("ci/install"), []byte("ci/absent")}, Listed: [][]byte{[]byte("debs")}}
	untraced := &kilnv1.TreeReads{Everything: true}
	for i, c := range []struct {
		reads     *kilnv1.TreeReads
		edited    string
		runsAgain bool
	}{
		{traced, "main.c", false}, {traced, "ci/unused", false}, {traced, "ci/new", false}, {traced, "debs/a", false},
		{traced, "ci/install", true}, {traced, "ci/absent", true}, {traced, "debs/new", true}, {untraced, "main.c", true},
	} {
		base, edited := s.addFile("base.tar", strings.Repeat("x", i)), maps.Clone(files)
		edited[c.edited] = "2"
		s.start(base, withProvision, s.source(files)).finish(c.reads)
		if steps := s.start(base, withProvision, s.source(edited)).finish(c.reads); (len(steps) > 0) != c.runsAgain {
			t.Errorf("after an edit of %s, with %v, it ran %q", c.edited, c.reads, steps)
		} else if steps := s.start(base, withProvision, s.source(files)).finish(c.reads); len(steps) > 0 {
			t.Errorf("after the edit of %s was undone, it ran %q", c.edited, steps)
		}
	}
}

func TestOneAttemptRunsAStepWhileTheOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		base, source := s.addFile("base.tar", "base"), s.source(nil)
		first, second, unrelated := s.start(base, withPackages, source), s.start(base, withPackages, source), s.start(base, withProvision, source)
		if got := []string{first.ask(), first.ask(), unrelated.ask()}; !slices.Equal(got, []string{"packages", "packages", "provision"}) {
			t.Fatalf("the steps are %q", got)
		}
		answer := second.askInBackground()
		if len(answer) > 0 {
			t.Fatal("the second attempt does not wait")
		}
		first.add("first's", nil)
		if step := <-answer; step != "" || idOf(second.task.GetImage()) != idOf(first.task.GetImage()) {
			t.Errorf("the second attempt got %v", second.task)
		}
	})
}

func TestOneWaitingAttemptTakesOverFromOneThatEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		base, source := s.addFile("base.tar", "base"), s.source(nil)
		first, heir, last := s.start(base, withProvision, source), s.start(base, withProvision, source), s.start(base, withProvision, source)
		first.ask()
		heirsStep, lastStep := heir.askInBackground(), last.askInBackground()
		first.end()
		if synctest.Wait(); len(heirsStep)+len(lastStep) != 1 {
			t.Fatalf("%d attempts have taken over", len(heirsStep)+len(lastStep))
		} else if len(heirsStep) == 0 {
			heir, last, heirsStep, lastStep = last, heir, lastStep, heirsStep
		}
		if step := <-heirsStep; step != recipe.StepProvision {
			t.Fatalf("the heir got %v", heir.task)
		}
		heir.add("the heir's", nil)
		first.add("too late", nil)
		if step := <-lastStep; step != "" || !slices.Equal(s.layersOf(base, last.task.GetImage()), []string{"base", "the heir's"}) || len(s.List()) != 2 {
			t.Errorf("the last attempt got %v, and %q is held", last.task, s.titles())
		}
	})
}

func TestAWaitingAttemptCanBeCancelled(t *testing.T) {
	s := newSite(t)
	base := s.addFile("base.tar", "base")
	s.start(base, withPackages, blob.Digest{}).ask()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.start(base, withPackages, blob.Digest{}).send(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAReportOfAMissingLayerIsRefusedAndEndsTheClaim(t *testing.T) {
	s := newSite(t)
	base, absent := s.addFile("base.tar", "base"), digestOf("absent")
	a := s.start(base, withPackages, blob.Digest{})
	for _, digest := range [][]byte{absent[:], nil} {
		a.ask()
		report := a.reportOf("layer", nil)
		report.GetAdded().Layer.Digest = digest
		if _, err := a.send(t.Context(), report); !isRefusal(err, refusal.Invalid, "the layer") || len(s.List()) != 1 || len(s.claims) > 0 {
			t.Errorf("got %v; %q is held, and there are %d claims", err, s.titles(), len(s.claims))
		}
	}
}

func TestAPullRequestOnlyReusesProvision(t *testing.T) {
	s := newSite(t)
	base, source := s.addFile("base.tar", "base"), s.source(nil)
	untrusted := s.start(base, &kilnv1.JobSpec{Provision: withProvision.GetProvision(), NoProvisioning: true}, source)
	untrusted.task = &kilnv1.PrepareImageResponse{Image: base, Task: &kilnv1.PrepareImageResponse_RunStep{RunStep: recipe.StepProvision}}
	if _, err := untrusted.send(t.Context(), untrusted.reportOf("not asked for", nil)); !isRefusal(err, refusal.Unfit, "--pull-network") {
		t.Errorf("got %v", err)
	}
	s.start(base, withProvision, source).finish(nil)
	if step := untrusted.ask(); step != "" || !slices.Equal(s.layersOf(base, untrusted.task.GetImage()), []string{"base", "provision"}) {
		t.Errorf("after a trusted build, got %v", untrusted.task)
	}
}

func TestAnAgentGetsOnlyTheLayersOfItsJob(t *testing.T) {
	s := newSite(t)
	own, other := s.addFile("own.tar", "0123456789"), s.addFile("other.tar", "other")
	job := &kilnv1.JobImage{Id: own.GetId()}
	var rest strings.Builder
	if err := s.SendLayer(&rest, job, &kilnv1.FetchLayerRequest{Image: own.GetId(), Offset: 7}); err != nil || rest.String() != "789" {
		t.Errorf("from an offset, got %q, %v", rest.String(), err)
	}
	for _, request := range []*kilnv1.FetchLayerRequest{{Image: other.GetId()}, {Image: own.GetId(), Layer: 1}, {}} {
		if err := s.SendLayer(io.Discard, job, request); !isRefusal(err, refusal.NotFound, "no such layer") {
			t.Errorf("%v: got %v", request, err)
		}
	}
}
