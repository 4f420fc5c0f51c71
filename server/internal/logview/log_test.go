package logview

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kiln/kiln/internal/testseed"
)

// inPieces serves a log, and counts the bytes that are read of it.
func inPieces(log []byte, size int, read *int) Source {
	return func(offset int64) (func() (int64, []byte, error), func()) {
		return func() (int64, []byte, error) {
			start, piece := offset, log[offset:min(len(log), int(offset)+size)]
			if len(piece) == 0 {
				return 0, nil, io.EOF
			}
			offset, *read = offset+int64(len(piece)), *read+len(piece)
			return start, piece, nil
		}, func() {}
	}
}

func opened(t *testing.T, text string, read *int) Log {
	t.Helper()
	log, err := new(Index).Open(inPieces([]byte(text), 4096, read))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func TestAGrowingLogKeepsItsLineNumbers(t *testing.T) {
	testseed.Default(t)
	var whole []byte
	for n := range 3 * stride {
		whole = fmt.Appendf(whole, "%d\n", n+1)
	}
	rapid.Check(t, func(t *rapid.T) {
		var index Index
		for written := 1; written < len(whole); written += rapid.IntRange(1, 9000).Draw(t, "more") {
			log, err := index.Open(inPieces(whole[:written], rapid.IntRange(50, 5000).Draw(t, "piece"), new(int)))
			offset := rapid.IntRange(0, written-1).Draw(t, "offset")
			number, atErr := log.LineAt(int64(offset))
			lines, windowErr := log.Window(number, 1)
			want := strings.Fields(string(whole[:written]))
			if err != nil || atErr != nil || windowErr != nil || log.Lines != len(want) ||
				number != bytes.Count(whole[:offset], []byte("\n"))+1 || lines[0].Runs[0].Text != want[number-1] {
				t.Fatalf("of %d lines, offset %d is in line %d, which is %v (%v, %v, %v)", log.Lines, offset, number, lines, err, atErr, windowErr)
			}
		}
	})
}

func TestAWindowReadsLittleOfAMillionLines(t *testing.T) {
	var read int
	log := opened(t, strings.Repeat("0123456789\n", 1_000_000), &read)
	read = 0
	if lines, err := log.Window(876_543, 1000); err != nil || len(lines) != 1000 || lines[0].Number != 876_543 || read > 40<<10 {
		t.Errorf("got %d lines for %d bytes, %v", len(lines), read, err)
	}
}

func TestLinesAreAsATerminalLeavesThem(t *testing.T) {
	log := opened(t, "\x1b[01m\x1b[Kx.c:\x1b[m\x1b[K \x1b[01;31merror\x1b[39;22m: <b>\r\n10%\r100%\n\x1b]0;title\a\x1b[38;5;31ma\x00\xff\n"+
		strings.Repeat("w", 3*widest)+"\nlast", new(int))
	want := []Line{
		{Number: 1, Runs: []Run{{Text: "x.c:", Bold: true}, {Text: " "}, {Text: "error", Colour: 2, Bold: true}, {Text: ": <b>"}}},
		{Number: 2, Runs: []Run{{Text: "100%"}}},
		{Number: 3, Runs: []Run{{Text: "a\uFFFD"}}},
		{Number: 4, Runs: []Run{{Text: strings.Repeat("w", widest)}}, Cut: true},
		{Number: 5, Runs: []Run{{Text: "last"}}},
	}
	if got, err := log.Window(1, 10); err != nil || !cmp.Equal(want, got) {
		t.Error(err, cmp.Diff(want, got))
	}
	want = []Line{{Number: 1, Runs: []Run{{Text: "x."}, {Text: "c: error", Match: true}, {Text: ": <b>"}}}}
	if got, err := log.Search("C: Error", 1, 10); err != nil || !cmp.Equal(want, got) {
		t.Error(err, cmp.Diff(want, got))
	}
}

func TestFewerLinesFitIfTheyAreLong(t *testing.T) {
	for _, c := range []struct{ lines, width, around, first, last int }{
		{1000, 100, 200, 1, 1000},
		{1000, 8 << 10, -1, 1, 64},
		{1000, 8 << 10, 200, 169, 232},
		{1000, 8 << 10, 1000, 937, 1000},
	} {
		lines, err := opened(t, strings.Repeat(strings.Repeat("x", c.width)+"\n", c.lines), new(int)).Window(1, c.lines)
		if lines = Fit(lines, c.around); err != nil || lines[0].Number != c.first || lines[len(lines)-1].Number != c.last {
			t.Errorf("%+v: got %d lines from %d, %v", c, len(lines), lines[0].Number, err)
		}
	}
	if lines := Fit(nil, 5); len(lines) > 0 {
		t.Errorf("got %v of nothing", lines)
	}
}
