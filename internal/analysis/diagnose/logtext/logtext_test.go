package logtext

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
)

func readAll(t *testing.T, log string) (texts []string, numbers []int64) {
	t.Helper()
	err := Read(strings.NewReader(log), func(line Line) { texts, numbers = append(texts, line.Text), append(numbers, line.Number) })
	if err != nil {
		t.Fatal(err)
	}
	return texts, numbers
}

func TestDecorationIsRemoved(t *testing.T) {
	const want = "a.c: 'x'"
	for _, log := range []string{
		"\x1b[01m\x1b[Ka.c:\x1b[m ‘x’\r\n", "\uFEFFa.c: 'x'", "\uFFFD[31ma.c:\u00a0'x'\uFFFD[0m", "50%\r\x1b[Ka.c: 'x'\r\x1b[K",
		"a.c: \x1b]8;;https://example.org\x07'x'\x1b]8;;\x07", "a.c: \x00'x'\u202e",
		"2025-11-14T10:29:00.1064620Z ##[error]a.c: 'x'", "[2025-07-17T20:54:00.281Z] a.c: 'x'", "12:07:00 a.c: 'x'", "[   31s] a.c: 'x'",
		"#11 0.292 a.c: 'x'", "7: a.c: 'x'", "job\tstep\t2025-11-14T10:29:00.1Z a.c: 'x'", "  >> 58     a.c: 'x'", "     57     a.c: 'x'",
		"ring-1.2> a.c: 'x'", "     [exec] a.c: 'x'", "[INFO]      [exec] a.c: 'x'", " 10%\r 90%\ra.c: 'x'",
	} {
		if texts, _ := readAll(t, log); !slices.Equal(texts, []string{want}) {
			t.Errorf("%q: got %q", log, texts)
		}
	}
}

func TestWhatToolsWroteIsKept(t *testing.T) {
	for log, want := range map[string]string{
		"[ 31%] Building":             "[ 31%] Building",
		"[3/9] Linking":               "[3/9] Linking",
		"1/4 Test #1: a":              "1/4 Test #1: a",
		"   29 |     int rc;":         "29 |     int rc;",
		"/bin/sh\r: bad interpreter":  "/bin/sh^M: bad interpreter",
		"caf\xe9 [-Wall]":             "caf\uFFFD [-Wall]",
		"4 errors found in build log": "4 errors found in build log",
	} {
		if texts, _ := readAll(t, log); !slices.Equal(texts, []string{want}) {
			t.Errorf("%q: got %q", log, texts)
		}
	}
}

func TestWrappedLinesAreJoined(t *testing.T) {
	full := strings.Repeat("x", 80)
	for log, want := range map[string]string{
		full + "\n" + full + "\nend\nnext":                                          full + full + "end",
		"  >> 58     cannot fi\n            nd -\n            lz\n     59     next": "cannot find -lz",
		"\"a.c\", line 3: error: it\n          is\n          wrong\n  next":         `"a.c", line 3: error: it is wrong`,
	} {
		if texts, numbers := readAll(t, log); !slices.Equal(texts, []string{want, "next"}) || !slices.Equal(numbers, []int64{1, 4}) {
			t.Errorf("%q: got %q at %d", log, texts, numbers)
		}
	}
}

func TestLongLineKeepsItsEndsHoweverItIsCut(t *testing.T) {
	log := []byte("start" + strings.Repeat("0123456789", 3000) + "end\n")
	want := string(log[:headBytes]) + string(log[len(log)-1-tailBytes:len(log)-1])
	for _, size := range []int{1, 1000, headBytes + 1, len(log)} {
		var s Splitter
		var got string
		for piece := range slices.Chunk(log, size) {
			s.Write(piece, func(line Line) { got += line.Text })
		}
		if got != want {
			t.Errorf("in pieces of %d: got %d bytes", size, len(got))
		}
	}
}

func TestEncodings(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte("one\ntwo\n"))
	_ = w.Close()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("one\r\ntwo\r\n")
	for name, log := range map[string]string{"gzip": zipped.String(), "truncated gzip": zipped.String()[:zipped.Len()-4], "UTF-16": wide, "CR": "one\rtwo\r"} {
		if texts, _ := readAll(t, log); !slices.Equal(texts, []string{"one", "two"}) {
			t.Errorf("%s: got %q", name, texts)
		}
	}
}

func TestReadErrorIsReturned(t *testing.T) {
	broken := errors.New("broken")
	for _, size := range []int{0, 3 * sampleBytes} {
		log := io.MultiReader(strings.NewReader(strings.Repeat("\n", size)), iotest.ErrReader(broken))
		if err := Read(log, func(Line) {}); !errors.Is(err, broken) {
			t.Errorf("after %d bytes: got %v", size, err)
		}
	}
}
