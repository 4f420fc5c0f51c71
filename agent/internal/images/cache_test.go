package images

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type testCache struct {
	*Cache
	// announced has the titles in the last list that the cache has reported.
	announced []string
}

func open(dir string) *testCache {
	c := &testCache{}
	c.Cache = must(Open(dir, resources.Disk{}, func(list []*kilnv1.NodeImage) {
		c.announced = nil
		for _, image := range list {
			c.announced = append(c.announced, image.GetTitle())
		}
	}))
	return c
}

func idOf(title string) blob.Digest { return blob.Sum([]byte(title)) }

func named(title string) *kilnv1.NodeImage {
	id := idOf(title)
	return &kilnv1.NodeImage{Id: id[:], Title: title}
}

func fillRoot(root string) (int64, error) {
	return 5, errors.Join(os.Mkdir(root, 0o755), os.WriteFile(root+"/file", []byte("hello"), 0o644))
}

func isWhole(image *Held) bool { return image != nil && image.Files.Text("/file", 100) == "hello" }

func namesIn(dir string) (names []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestManyUsersShareOneUnpacking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, proceed := open(t.TempDir()), make(chan struct{})
		var fills atomic.Int32
		var users sync.WaitGroup
		for range 10 {
			users.Go(func() {
				image, err := c.Provide(t.Context(), named("a"), func(root string) (int64, error) {
					fills.Add(1)
					<-proceed
					return fillRoot(root)
				})
				if err != nil || !isWhole(image) {
					t.Errorf("got %v, %v", image, err)
				}
			})
		}
		synctest.Wait()
		if must(c.Find(idOf("a"))) != nil {
			t.Error("an image is found before it is whole")
		}
		close(proceed)
		if users.Wait(); fills.Load() != 1 || !slices.Equal(c.announced, []string{"a"}) {
			t.Errorf("it was unpacked %d times, and %q is announced", fills.Load(), c.announced)
		}
	})
}

func TestAWaitingUserCanGiveUpOrTakeOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, fail, results := open(t.TempDir()), make(chan error), make(chan error, 3)
		provide := func(ctx context.Context, fill func(string) (int64, error)) {
			go func() {
				_, err := c.Provide(ctx, named("a"), fill)
				results <- err
			}()
			synctest.Wait()
		}
		impatient, giveUp := context.WithCancel(t.Context())
		provide(t.Context(), func(string) (int64, error) { return 0, <-fail })
		provide(impatient, fillRoot)
		provide(t.Context(), fillRoot)

		giveUp()
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("the user that gave up got %v", err)
		}
		fail <- syscall.EIO
		if first, second := <-results, <-results; (first == nil) == (second == nil) || !isWhole(must(c.Find(idOf("a")))) {
			t.Errorf("the other two got %v and %v, want one failure", first, second)
		}
	})
}

func TestAFailureLeavesNothing(t *testing.T) {
	c := open(t.TempDir())
	_, err := c.Provide(t.Context(), named("a"), func(root string) (int64, error) {
		must(fillRoot(root))
		must(0, os.Chmod(root, 0o500))
		return 0, syscall.EIO
	})
	if left := namesIn(c.dir); !errors.Is(err, syscall.EIO) || len(left)+len(c.List())+len(c.announced) > 0 {
		t.Errorf("got %v; %q is left, and %q is announced", err, left, c.announced)
	}
}

func TestAHeldImageIsNeverEvicted(t *testing.T) {
	c := open(t.TempDir())
	first, second := must(c.Provide(t.Context(), named("a"), fillRoot)), must(c.Find(idOf("a")))
	kept := c.List()[0]
	first.Release()
	first.Release() // It must not count for the second user.
	if must(c.Evict(kept)) || !isWhole(second) {
		t.Fatal("it was evicted while it was held")
	}
	second.Release()
	if !must(c.Evict(kept)) || must(c.Evict(kept)) || must(c.Find(idOf("a"))) != nil || len(namesIn(c.dir))+len(c.announced) > 0 {
		t.Errorf("after an eviction, %q is left, and %q is announced", namesIn(c.dir), c.announced)
	}
}

func TestAnImageThatWasRemovedByHandIsUnpackedAgain(t *testing.T) {
	c := open(t.TempDir())
	image := must(c.Provide(t.Context(), named("a"), fillRoot))
	image.Release()
	must(0, os.RemoveAll(image.Dir()))
	if must(c.Find(idOf("a"))) != nil || len(c.announced) > 0 {
		t.Errorf("it is still found, or announced: %q", c.announced)
	}
	if !isWhole(must(c.Provide(t.Context(), named("a"), fillRoot))) {
		t.Error("it was not unpacked again")
	}
}

func TestImagesOutlastARestartOfTheAgent(t *testing.T) {
	dir := t.TempDir()
	must(open(dir).Provide(t.Context(), named("a"), fillRoot))
	c := open(dir)
	if !slices.Equal(c.announced, []string{"a"}) || !isWhole(must(c.Find(idOf("a")))) || c.byID[idOf("a")].description.GetBytes() != 5 {
		t.Errorf("after a restart, %q is announced, and the cache has %v", c.announced, c.List())
	}
}

func TestOpenRemovesWhatACrashHasLeft(t *testing.T) {
	dir := t.TempDir()
	old := open(dir)
	plant := func(title, suffix string, files map[string][]byte) {
		imageDir := old.dirOf(idOf(title)) + suffix
		must(0, os.Mkdir(imageDir, 0o700))
		must(fillRoot(imageDir + "/" + rootDir))
		must(0, os.WriteFile(imageDir+"/"+descriptionFile, must(proto.Marshal(named(title))), 0o600))
		for name, content := range files {
			must(0, os.WriteFile(imageDir+"/"+name, content, 0o600))
		}
	}
	plant("synced", "", nil)
	plant("of this boot", "", map[string][]byte{unsyncedFile: old.boot})
	plant("of another boot", "", map[string][]byte{unsyncedFile: []byte("another")})
	plant("of an unknown boot", "", map[string][]byte{unsyncedFile: nil})
	plant("with an empty description", "", map[string][]byte{descriptionFile: nil})
	plant("with a damaged description", "", map[string][]byte{descriptionFile: {0xff}})
	plant("half evicted", ".ABC", nil)
	scratch, _, err := old.Scratch()
	must(fillRoot(must(scratch, err) + "/" + rootDir))

	c := open(dir)
	if want := []string{"of this boot", "synced"}; !slices.Equal(c.announced, want) || len(namesIn(dir)) != len(want) || disk.Exists(scratch) {
		t.Errorf("%q is announced, and %q is left; want %q", c.announced, namesIn(dir), want)
	}
}

func TestCheckRoomKeepsTheFloorFree(t *testing.T) {
	c := open(t.TempDir())
	small, huge := c.CheckRoom(1), c.CheckRoom(math.MaxInt64/2)
	c.disk.Floor = math.MaxInt64 / 2
	if belowFloor := c.CheckRoom(1); small != nil || !disk.IsFull(huge) || !disk.IsFull(belowFloor) {
		t.Errorf("got %v, %v and %v", small, huge, belowFloor)
	}
}
