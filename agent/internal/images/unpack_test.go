package images

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/kiln/kiln/agent/internal/layers"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func layerOf(name, content string) []byte {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	must(0, errors.Join(w.AddFS(fstest.MapFS{name: {Data: []byte(content)}}), w.Close()))
	return layer.Bytes()
}

func imageOf(contents ...[]byte) *kilnv1.Image {
	image := &kilnv1.Image{}
	for _, content := range contents {
		digest := blob.Sum(content)
		image.Layers = append(image.Layers, &kilnv1.Layer{Digest: digest[:], Size: int64(len(content))})
	}
	return image
}

func sending(contents ...[]byte) func(io.Writer, int) error {
	return func(w io.Writer, layer int) error {
		_, err := w.Write(contents[layer])
		return err
	}
}

func (c *testCache) provide(ctx context.Context, image *kilnv1.Image, fetch func(io.Writer, int) error) (*Held, error) {
	return c.Provide(ctx, named("a"), func(root string) (int64, error) { return c.Unpack(root, image, fetch) })
}

func TestLayersAreUnpackedInOrder(t *testing.T) {
	contents := [][]byte{layerOf("file", "old"), layerOf("file", "hello")}
	image := must(open(t.TempDir()).provide(t.Context(), imageOf(contents...), sending(contents...)))
	if !isWhole(image) || !image.Files.IsDir("/proc") || !image.Files.Exists("/etc/passwd") {
		t.Errorf("the file has %q, and the root has %q", image.Files.Text("/file", 100), namesIn(image.Dir()))
	}
}

// An *InvalidError fails the job for good, so it must be kept for a layer that has arrived as it is stored.
func TestOnlyALayerThatArrivedWholeIsInvalid(t *testing.T) {
	lower, upper := layerOf("lower", ""), layerOf("file", strings.Repeat("x", 3<<20)) // More than is read ahead.
	garbage := bytes.Repeat([]byte("no tar"), 1<<20)
	damagedAt := func(offset int) []byte { return slices.Concat(upper[:offset], []byte("?"), upper[offset+1:]) }
	isBroken := func(err error) bool { return errors.Is(err, syscall.ECONNRESET) }
	for name, c := range map[string]struct {
		stored, sent []byte
		fetchErr     error
		isWanted     func(error) bool
	}{
		"a damaged header":           {upper, damagedAt(0), nil, errtype.Is[*blob.MismatchError]},
		"damaged content":            {upper, damagedAt(1000), nil, errtype.Is[*blob.MismatchError]},
		"damage after the last file": {upper, append(slices.Clip(upper), garbage...), nil, errtype.Is[*blob.MismatchError]},
		"cut off":                    {upper, upper[:1000], nil, errtype.Is[*blob.MismatchError]},
		"a broken connection":        {upper, upper[:1000], syscall.ECONNRESET, isBroken},
		"no tar archive":             {garbage, garbage, nil, errtype.Is[*layers.InvalidError]},
	} {
		cache := open(t.TempDir())
		_, err := cache.provide(t.Context(), imageOf(lower, c.stored), func(w io.Writer, layer int) error {
			return errors.Join(sending(lower, c.sent)(w, layer), []error{nil, c.fetchErr}[layer])
		})
		if !c.isWanted(err) || errtype.Is[*layers.InvalidError](err) != bytes.Equal(c.stored, c.sent) || !strings.HasPrefix(err.Error(), "layer 2 of 2: ") {
			t.Errorf("%s: got %v", name, err)
		} else if left := namesIn(cache.dir); len(left) > 0 {
			t.Errorf("%s: %q is left", name, left)
		}
	}
}

func TestAFullDiskEndsTheDownload(t *testing.T) {
	c, layer, fetched := open(t.TempDir()), layerOf("file", strings.Repeat("x", 8<<20)), make(chan error, 1)
	c.disk.Floor = math.MaxInt64 / 2
	_, err := c.provide(t.Context(), imageOf(layer), func(w io.Writer, _ int) error {
		_, err := w.Write(layer)
		fetched <- err
		return err
	})
	if fetchErr := <-fetched; !disk.IsFull(err) || errtype.Is[*layers.InvalidError](err) || fetchErr == nil {
		t.Errorf("got %v, and the download got %v", err, fetchErr)
	}
}
