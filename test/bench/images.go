//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
)

const (
	rowImageWarm   = "An image: a warm build with one edit"
	rowImageFirst  = "An image: its first use"
	rowImageMemory = "An image: peak memory of a first use, with a layer of 2 GB"
	rowImagePulls  = "An image: bytes pulled for ten jobs at once"
)

var imagesGroup = group{[]string{rowImageWarm, rowImageFirst, rowImageMemory, rowImagePulls}, measureImages}

// imageLab has an image of this machine's own Debian release, and a tree whose one step does nothing.
type imageLab struct {
	*lab
	registry     *registry
	image, empty string
}

func measureImages(ctx context.Context, base *lab) (err error) {
	l := &imageLab{lab: base, empty: filepath.Join(base.dir, "empty")}
	if l.registry, err = base.startRegistry(ctx); err != nil {
		return err
	}
	defer l.registry.stop()
	l.image, err = l.registry.push(ctx, "debian:own", l.imageRoot)
	err = cmp.Or(err, writeCheckout(ctx, l.empty, map[string]string{recipe.FileName: oneStep(emptyStep, "true")}))
	for _, r := range []struct {
		work    string
		measure func(context.Context) error
	}{{rowImageWarm, l.warm}, {rowImageFirst, l.firstUse}, {rowImageMemory, l.peakMemory}, {rowImagePulls, l.tenAtOnce}} {
		if err == nil && l.wants(r.work) {
			err = r.measure(ctx)
		}
	}
	return err
}

// onNewFarm calls use with a farm that has no image yet.
func (l *imageLab) onNewFarm(ctx context.Context, use func(*farm) error) error {
	f, err := l.startCoordinator(ctx, "--registry", l.registry.address)
	if err != nil {
		return err
	}
	if err = f.startAgent(ctx, []string{"--slots", "2"}); err == nil {
		settle()
		err = use(f)
	}
	f.stop()
	return errors.Join(err, disk.RemoveAll(f.dir))
}

func (l *imageLab) warm(ctx context.Context) error {
	tree := filepath.Join(l.dir, "hello")
	if err := copyCheckout(ctx, tree, "test/e2e/testdata/projects/hello"); err != nil {
		return err
	}
	return l.onNewFarm(ctx, func(f *farm) error {
		editAndBuild := func(image string) trial {
			return func(ctx context.Context) (time.Duration, error) {
				_, editErr := edit(filepath.Join(tree, "greet.c"))
				b, err := f.build(ctx, f.client(), tree, "--image", image, "--env", "CCACHE_DISABLE=1") // The image has no ccache.
				return b.took, cmp.Or(editErr, err, checkRan(b.result, recipe.StepMake))
			}
		}
		if _, err := interleave(ctx, 1, editAndBuild(l.image), editAndBuild(recipe.NoImage)); err != nil {
			return err
		}
		settle()
		times, err := interleave(ctx, l.quickRuns(), editAndBuild(l.image), editAndBuild(recipe.NoImage))
		if err == nil {
			l.add(atMostPlus(rowImageWarm, times[0], "kiln, on the node", times[1], 1.05, 50*time.Millisecond))
		}
		return err
	})
}

func (l *imageLab) buildIn(ctx context.Context, f *farm, image string) (time.Duration, error) {
	b, err := f.build(ctx, f.client(), l.empty, "--image", image)
	return b.took, cmp.Or(err, checkRan(b.result, emptyStep))
}

func (l *imageLab) firstUse(ctx context.Context) error {
	times, err := interleave(ctx, l.runs, func(ctx context.Context) (took time.Duration, err error) {
		err = l.onNewFarm(ctx, func(f *farm) error {
			took, err = l.buildIn(ctx, f, l.image)
			return err
		})
		return took, err
	}, l.pullByHand)
	if err == nil {
		l.add(atMost(rowImageFirst, times[0], "skopeo copy and umoci unpack", times[1], 1.25))
	}
	return err
}

func (l *imageLab) pullByHand(ctx context.Context) (time.Duration, error) {
	dir, err := os.MkdirTemp(l.dir, "by-hand")
	if err != nil {
		return 0, err
	}
	settle()
	_, took, err := shell{dir: dir}.timed(ctx, "sh", "-ec",
		`skopeo copy --insecure-policy --src-tls-verify=false "docker://$1" oci:layout:own; umoci unpack --rootless --image layout:own bundle`, "sh", l.image)
	return took, errors.Join(err, disk.RemoveAll(dir))
}

func (l *imageLab) peakMemory(ctx context.Context) error {
	// Half of it cannot be compressed, so that both the download and the unpacked files are large.
	if _, err := (shell{dir: l.dir}).run(ctx, "sh", "-ec", "head -c 1G /dev/urandom >random; truncate -s 1G zeros; tar -cf large.tar --remove-files random zeros"); err != nil {
		return err
	}
	large, err := l.registry.push(ctx, "debian:large", l.imageRoot, filepath.Join(l.dir, "large.tar"))
	if err != nil {
		return err
	}
	return l.onNewFarm(ctx, func(f *farm) error {
		_, err := l.buildIn(ctx, f, large)
		coordinator, coordinatorErr := f.coordinator.memory("VmHWM")
		agent, agentErr := f.agent.memory("VmHWM")
		if err = errors.Join(err, coordinatorErr, agentErr); err == nil {
			l.add(under(rowImageMemory, coordinator+agent, 200_000_000))
			l.notef(rowImageMemory, "the coordinator had %s, and the agent %s.", format(coordinator), format(agent))
		}
		return err
	})
}

func (l *imageLab) tenAtOnce(ctx context.Context) error {
	one, oneErr := l.bytesPulled(ctx, 1)
	ten, tenErr := l.bytesPulled(ctx, 10)
	if err := errors.Join(oneErr, tenErr); err != nil {
		return err
	}
	l.add(atMost(rowImagePulls, ten, "for one job", one, 1.01))
	return nil
}

func (l *imageLab) bytesPulled(ctx context.Context, builds int) (byteCount, error) {
	before, err := l.registry.sentBytes()
	err = cmp.Or(err, l.onNewFarm(ctx, func(f *farm) error {
		var all errgroup.Group
		for range builds {
			all.Go(func() error {
				_, err := f.build(ctx, f.client(), l.empty, "--image", l.image)
				return err
			})
		}
		return all.Wait()
	}))
	after, afterErr := l.registry.sentBytes()
	return after - before, cmp.Or(err, afterErr)
}
