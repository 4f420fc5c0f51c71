package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/kiln/kiln/internal/testseed"
)

func TestAGapIsRefused(t *testing.T) {
	f := Open(t.TempDir()+"/log", 0)
	defer f.Close()
	if err := errors.Join(f.Append(0, []byte("abc"), false), f.Append(1, []byte("bcd"), false)); err != nil {
		t.Fatal(err)
	}
	if err := f.Append(5, []byte("f"), false); !errors.Is(err, ErrGap) || f.Size() != 4 {
		t.Errorf("got %v, and %d bytes", err, f.Size())
	}
}

// An agent's log is copied to a coordinator's, which falls behind, is sent bytes again, and restarts.
func TestACopyKeepsHeadAndTailAtTheirOffsets(t *testing.T) {
	testseed.Default(t)
	const limit = 320
	dir, runs := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		path := fmt.Sprint(dir, "/", runs)
		original, copied := Open(path+"a", limit), Open(path+"b", limit)
		defer func() { _ = errors.Join(original.Remove(), copied.Remove()) }()
		var printed []byte
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		send := func(offset int64) {
			start, data, err := original.Read(offset, 50)
			must(errors.Join(err, copied.Append(start, data, start > offset)))
		}
		for range rapid.IntRange(0, 12).Draw(t, "steps") {
			data := rapid.SliceOfN(rapid.Byte(), 0, 150).Draw(t, "data")
			must(original.Append(int64(len(printed)), data, false))
			printed = append(printed, data...)
			for range rapid.IntRange(0, 4).Draw(t, "sends") {
				send(rapid.Int64Range(max(0, copied.Size()-30), copied.Size()).Draw(t, "offset"))
			}
			if rapid.Bool().Draw(t, "restart") {
				must(copied.Close())
				copied = Open(path+"b", limit)
			}
		}
		for copied.Size() < original.Size() {
			send(copied.Size())
		}
		kept, err := copied.Range(0, int64(len(printed)))
		must(err)
		head := min(len(printed), limit/2)
		if len(kept) > limit || len(kept) < min(len(printed), limit*14/16) || len(printed) <= limit && len(kept) != len(printed) ||
			!bytes.Equal(kept[:head], printed[:head]) || !bytes.HasSuffix(printed, kept[head:]) {
			t.Fatalf("of %d bytes, these %d are kept: %x", len(printed), len(kept), kept)
		}
	})
}
