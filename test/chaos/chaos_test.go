package chaos

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/test/kilnbinary"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "decides the builds and the faults (default: a random one)")
	buildsFlag = flag.Int("builds", 28, "how many builds to run")
	faultsFlag = flag.Int("faults", 14, "how many faults to spread among them")
	leaseFlag  = flag.Duration("lease", 1500*time.Millisecond, "the coordinator's lease, by which pauses are measured")
)

func TestChaos(t *testing.T) {
	seed := cmp.Or(*seedFlag, rand.Uint64()) //nolint:gosec // It guards nothing.
	t.Logf("-seed %d -builds %d -faults %d -lease %v", seed, *buildsFlag, *faultsFlag, *leaseFlag)
	dir := evidenceDir(t)
	if err := kilnbinary.Build(t.Context(), dir, kilnbinary.RaceEnabled()); err != nil {
		t.Fatal(err)
	}
	h, start := newHistory(), time.Now()
	err := play(t.Context(), dir, newPlan(seed, *buildsFlag, *faultsFlag), h)
	t.Logf("after %v:\n%s", time.Since(start).Round(time.Second), h.figures())
	objections := h.mishaps
	if err != nil {
		t.Error("the run broke off:", err)
	} else {
		objections = judge(h)
	}
	if len(objections) > 0 {
		const mostShown = 20
		t.Errorf("%d objections:\n%s", len(objections), strings.Join(objections[:min(len(objections), mostShown)], "\n"))
	}
	if err := os.WriteFile(filepath.Join(dir, "history.txt"), h.text(objections), 0o666); err != nil {
		t.Error(err)
	}
}

// evidenceDir outlasts a test that fails.
func evidenceDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "kiln-chaos") //nolint:usetesting // t.TempDir would not.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the history, the trees and the daemons' logs are kept in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// play records a run in h. An error means that the history is not whole.
func play(ctx context.Context, dir string, rounds []round, h *history) error {
	l := newLab(ctx, dir, *leaseFlag, h)
	defer l.close()
	if err := l.start(); err != nil {
		return err
	}
	users, err := newTraffic(l)
	if err != nil {
		return err
	}
	faults := newSaboteur(l)
	for _, r := range rounds {
		faults.awaitTurn(r.fault)
		for _, s := range r.scripts {
			users.start(s)
		}
		if r.fault.amidOutput {
			users.awaitOutput(r.fault.node())
		}
		faults.start(r.fault)
	}
	faults.awaitHealed()
	users.awaitEnded()
	l.await(func() bool { return l.cancelAgain() == nil && len(l.unfinishedBuilds()) == 0 }) // A restore brings back builds that nobody follows.
	return l.inspect()
}
