package images

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/image"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

func TestConcurrentRequestsDownloadEachBlobOnce(t *testing.T) {
	r := newRegistry(t)
	s, reference := newSite(t, r), r.push("1", "lower", "upper", "lower")
	var requests sync.WaitGroup
	for range 10 {
		requests.Go(func() {
			if record, err := s.get(reference, "x86_64"); err != nil || !slices.Equal(s.layersOf(record, record), []string{"lower", "upper", "lower"}) {
				t.Errorf("got %v, %v", record, err)
			}
		})
	}
	requests.Wait()
	must(s.get(r.push("2", "lower", "another"), "x86_64"))
	for _, text := range []string{configOf("amd64"), "lower", "upper", "another"} {
		if count := r.downloads(text); count != 1 {
			t.Errorf("%s was downloaded %d times", text, count)
		}
	}
}

func TestOnlyTheWantedArchOfAnIndexIsPulled(t *testing.T) {
	r := newRegistry(t)
	s := newSite(t, r)
	reference := r.pushIndex("1", r.putImage("a", "amd64", "for x86"), r.putImage("b", "ppc64le", "for power"), r.putImage("c", "s390x", "for z"))
	name := must(s.Resolve(t.Context(), reference))
	if want := []string{"ppc64le", "x86_64"}; !slices.Equal(name.GetArches(), want) {
		t.Errorf("it is for %q, want %q", name.GetArches(), want)
	}
	power := must(s.get(reference, "ppc64le"))
	if power.GetArch() != "ppc64le" || !slices.Equal(s.layersOf(power, power), []string{"for power"}) || s.Held(name, "x86_64") != nil || r.downloads("for x86") > 0 {
		t.Errorf("got %v, after %d downloads for x86_64", power, r.downloads("for x86"))
	}
	if x86 := must(s.get(reference, "x86_64")); !slices.Equal(s.layersOf(x86, x86), []string{"for x86"}) || s.Held(name, "ppc64le") != power {
		t.Errorf("got %v, and %v is held", x86, s.List())
	}
}

func TestImagesThatCannotRunAreRefused(t *testing.T) {
	r := newRegistry(t)
	s, other, mislabelled := newSite(t, r), r.putImage("other", "s390x", "layer"), r.putImage("arm", "arm64", "layer")
	mislabelled.Platform.Architecture = "amd64"
	for reference, want := range map[string]string{
		r.host + "/base:absent":                          "check its name and its tag",
		r.host + "/absent:1":                             "has no image",
		r.host + "/base:other":                           `is for "linux/s390x"`,
		r.pushIndex("others", other):                     "has nothing for Linux",
		r.pushIndex("mislabelled", mislabelled):          "really for aarch64",
		r.push("empty"):                                  "not a container image",
		r.host + "/base@sha256:" + digestOf("").String(): "has no image",
	} {
		if _, err := s.get(reference, "x86_64"); !isRefusal(err, refusal.Invalid, want) {
			t.Errorf("%s: got %v, want %q", reference, err, want)
		}
	}
}

func TestATagFollowsTheRegistryAndADigestNeedsNone(t *testing.T) {
	r := newRegistry(t)
	s := newSite(t, r)
	old := must(s.get(r.push("1", "old"), "x86_64"))
	reference := r.push("1", "new")
	moved := must(s.get(reference, "x86_64"))
	if got := s.layersOf(moved, moved); !slices.Equal(got, []string{"new"}) {
		t.Errorf("after the tag has moved, the image has %q", got)
	}

	s.restart()
	r.intercept(answering(http.StatusNotImplemented))
	if got, err := s.get(old.GetNames()[0].Pinned(), "x86_64"); err != nil || idOf(got) != idOf(old) {
		t.Errorf("by its digest, got %v, %v", got, err)
	}
	if _, err := s.get(reference, "x86_64"); !isRefusal(err, refusal.Unfit, "To use the copy that it holds, write "+reference+"@sha256:") {
		t.Errorf("by its tag, got %v", err)
	}
}

func TestAnImagePastTheSizeLimitIsNotDownloaded(t *testing.T) {
	r := newRegistry(t)
	s, reference := newSite(t, r), r.push("1", "lower", "upper")
	s.MaxBytes = 9
	if _, err := s.get(reference, "x86_64"); !isRefusal(err, refusal.Invalid, "has 10 B, which is past the limit of 9 B") || r.downloads("lower")+r.downloads("upper") > 0 {
		t.Errorf("got %v, after the requests %q", err, r.requests)
	}
	s.MaxBytes = 10
	if _, err := s.get(reference, "x86_64"); err != nil {
		t.Errorf("at the limit, got %v", err)
	}
}

func cutOff(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	_, _ = io.WriteString(w, text[:len(text)/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	for name, send := range map[string]func(http.ResponseWriter){
		"cut off":       func(w http.ResponseWriter) { cutOff(w, "upper") },
		"wrong content": func(w http.ResponseWriter) { _, _ = io.WriteString(w, "UPPER") },
		"too short":     func(w http.ResponseWriter) { _, _ = io.WriteString(w, "up") },
	} {
		r := newRegistry(t)
		s, reference := newSite(t, r), r.push("1", "lower", "upper")
		r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
			if isFor(request, "upper") {
				send(w)
			}
			return isFor(request, "upper")
		})
		if _, err := s.get(reference, "x86_64"); !isRefusal(err, refusal.Unfit, "cannot get "+reference) || s.has("upper") || s.has("UPPER") || len(s.List()) > 0 {
			t.Errorf("%s: got %v, and %v is held", name, err, s.List())
		}
		r.intercept(nil)
		if record, err := s.get(reference, "x86_64"); err != nil || !slices.Equal(s.layersOf(record, record), []string{"lower", "upper"}) || r.downloads("lower") != 1 {
			t.Errorf("%s: a later pull got %v, %v, after the requests %q", name, record, err, r.requests)
		}
	}
}

func TestABrokenConnectionIsTriedAgain(t *testing.T) {
	r := newRegistry(t)
	s, reference := newSite(t, r), r.push("1", "layer")
	var hasBroken atomic.Bool
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if isFor(request, "layer") && !hasBroken.Swap(true) {
			cutOff(w, "layer")
		}
		return false
	})
	if _, err := s.get(reference, "x86_64"); err != nil || r.downloads("layer") != 2 {
		t.Errorf("got %v, after %d downloads", err, r.downloads("layer"))
	}
}

// holdBack has the registry wait before it answers a request for a blob. asked is closed at the first such request.
func (r *testRegistry) holdBack(text string, then interceptor) (asked <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	noteArrival := sync.OnceFunc(func() { close(arrived) })
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !isFor(request, text) {
			return false
		}
		noteArrival()
		select {
		case <-released:
			return then != nil && then(w, request)
		case <-request.Context().Done():
			return true
		}
	})
	return arrived, func() { close(released) }
}

func TestAPullGoesOnWhenItsCallerGivesUp(t *testing.T) {
	r := newRegistry(t)
	s, reference := newSite(t, r), r.push("1", "layer")
	asked, release := r.holdBack("layer", nil)
	p := s.Pull(must(s.Resolve(t.Context(), reference)), "x86_64")
	<-asked
	pulling, _ := errors.AsType[*PullingError](progressOf([]*Pull{p, p}))
	if progress := pulling.Progress; progress.GetTotalBytes() != 5 || progress.GetReceivedBytes() != 0 || !slices.Equal(progress.GetReferences(), []string{reference}) {
		t.Errorf("the progress is %v", progress)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Await(ctx, []*Pull{p}, false); !errors.Is(err, context.Canceled) {
		t.Errorf("the caller got %v", err)
	}
	release()
	if _, err := s.get(reference, "x86_64"); err != nil || r.downloads("layer") != 1 {
		t.Errorf("the next caller got %v, after %d downloads", err, r.downloads("layer"))
	}
}

func TestCloseEndsAPull(t *testing.T) {
	r := newRegistry(t)
	s, reference := newSite(t, r), r.push("1", "layer")
	asked, _ := r.holdBack("layer", nil)
	p := s.Pull(must(s.Resolve(t.Context(), reference)), "x86_64")
	<-asked
	s.Close()
	if err := Await(t.Context(), []*Pull{p}, false); err == nil || len(s.List()) > 0 {
		t.Errorf("got %v, and %v is held", err, s.List())
	}
}

func TestAFailingRegistryDoesNotFailAPullFromAnother(t *testing.T) {
	failing, working := newRegistry(t), newRegistry(t)
	s := newSite(t, failing, working)
	asked, release := failing.holdBack("shared", answering(http.StatusNotFound))
	first := s.Pull(must(s.Resolve(t.Context(), failing.push("1", "shared"))), "x86_64")
	<-asked
	hasBegun, goOn := working.holdBack("own", nil)
	second := s.Pull(must(s.Resolve(t.Context(), working.push("1", "shared", "own"))), "x86_64")
	<-hasBegun
	release()
	goOn()
	if firstErr, secondErr := Await(t.Context(), []*Pull{first}, false), Await(t.Context(), []*Pull{second}, false); firstErr == nil || secondErr != nil {
		t.Errorf("got %v and %v, want only the first to fail", firstErr, secondErr)
	}
}

func TestALayerThatIsDamagedOnDiskIsPulledAgain(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"removed":   os.Remove,
		"shortened": func(path string) error { return os.Truncate(path, 2) },
		"changed":   func(path string) error { return os.WriteFile(path, []byte("LAYER"), 0o600) },
	} {
		r := newRegistry(t)
		s, reference := newSite(t, r), r.push("1", "layer")
		record := must(s.get(reference, "x86_64"))
		must(0, damage(s.Content.Blobs.Path(digestOf("layer"))))
		if s.Use(record.GetId()) != nil { // Only reading it shows this kind of damage.
			if err := s.SendLayer(io.Discard, &kilnv1.JobImage{Id: record.GetId()}, &kilnv1.FetchLayerRequest{Image: record.GetId()}); !isRefusal(err, refusal.Unfit, "build again") {
				t.Errorf("%s: an agent got %v", name, err)
			}
		}
		if again, err := s.get(reference, "x86_64"); err != nil || !slices.Equal(s.layersOf(again, again), []string{"layer"}) {
			t.Errorf("%s: got %v, %v", name, again, err)
		}
	}
}

func TestOnlyAWholeImageIsTakenFromAClient(t *testing.T) {
	s := newSite(t)
	config, layer, absent := s.upload(configOf("amd64")), s.upload("layer"), digestOf("absent")
	s.MaxBytes = 9
	for _, c := range []struct {
		dir  tree.Dir
		kind refusal.Kind
		want string
	}{
		{image.Dir(config, nil), refusal.Invalid, "is not an image"},
		{append(image.Dir(config, []*kilnv1.Layer{layer}), tree.Entry{Name: "derivation", Kind: tree.Symlink, Target: "a"}), refusal.Invalid, "is not an image"},
		{image.Dir(layer, []*kilnv1.Layer{layer}), refusal.Invalid, "has no valid configuration"},
		{image.Dir(config, []*kilnv1.Layer{layer, layer}), refusal.Invalid, "past the limit"},
		{image.Dir(config, []*kilnv1.Layer{{Digest: absent[:], Size: 6}}), refusal.Unfit, "not on the coordinator"},
		{image.Dir(config, []*kilnv1.Layer{{Digest: layer.GetDigest(), Size: 1}}), refusal.Unfit, "not on the coordinator"},
	} {
		if _, err := s.addTreeAsFile("base.tar", c.dir); !isRefusal(err, c.kind, c.want) || len(s.List()) > 0 {
			t.Errorf("%v: got %v, want %q", c.dir, err, c.want)
		}
	}
}

func TestTheListHidesVariables(t *testing.T) {
	s := newSite(t)
	record := s.addFile("base.tar", "layer")
	must(0, s.addContents(idOf(record), &kilnv1.ImageContents{Env: []string{"TOKEN=secret"}}))
	if listed, own := s.List()[0].String(), s.Use(record.GetId()).String(); strings.Contains(listed, "secret") || strings.Count(own, "secret") != 2 {
		t.Errorf("the list has %s, and a job gets %s", listed, own)
	}
}
