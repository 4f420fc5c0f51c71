package mask

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const token = "tok_4f9a0c27d1e8b3657a" //nolint:gosec // It is made up.

func testMask() *Mask {
	return New([]*kilnv1.Variable{{Name: "TOKEN", Value: token}, {Name: "PIN", Value: "abab1"}, {Name: "ODD", Value: `a"b\c$d`},
		{Name: "FILE", Value: "{\n  SERVER lab7\n}\n"}})
}

func TestTextIsMaskedHoweverItIsSplit(t *testing.T) {
	m, random := testMask(), rand.New(rand.NewPCG(1, 1)) //nolint:gosec // It must repeat.
	for text, want := range map[string]string{
		"key " + token + ".\n":                           "key ***.\n",
		"ababab1 abab":                                   "ab*** abab",
		"cut: " + token[:14] + "...":                     "cut: ***...",
		token[8:] + " and " + token[:5]:                  "*** and tok_4",
		"tok_4f\x1b[01;31m\x1b[K9a0c\x1b[m27d1e8b3657a!": "***!",
		`p="a\"b\\c\$d"`:                                 `p="***"`,
		"{ SERVER lab7 }":                                "{*** }",
		"{\n  SERVER lab7\n}\n":                          "***\n",
	} {
		for range 200 {
			stream, got := Stream{Mask: m}, ""
			for rest := text; rest != ""; {
				n := 1 + random.IntN(len(rest))
				got, rest = got+string(stream.Next([]byte(rest[:n]))), rest[n:]
			}
			if got += string(stream.Flush()); got != want {
				t.Fatalf("%q: got %q, want %q", text, got, want)
			}
		}
	}
}

func TestAWholeLineIsNotHeldBack(t *testing.T) {
	if got := (&Stream{Mask: New([]*kilnv1.Variable{{Value: token}})}).Next([]byte("done t\n")); string(got) != "done t\n" {
		t.Errorf("got %q", got)
	}
}

func TestEveryTextOfAMessageIsMasked(t *testing.T) {
	of := func(text string) *kilnv1.Result {
		return &kilnv1.Result{Reason: text, InstalledTree: []byte{1}, Findings: []*kilnv1.Finding{{Evidence: []string{"x", "sh -c " + text}}}}
	}
	got := of(token)
	if testMask().Message(got); !proto.Equal(got, of(Mark)) {
		t.Errorf("got %v", got)
	}
}

func TestASecretIsFoundAnywhereInAFile(t *testing.T) {
	path := t.TempDir() + "/file"
	for _, before := range []int{0, 1<<20 - 5, 3 << 20} {
		for text, want := range map[string][2]bool{token: {true, true}, token[1:]: {true, false}, "SERVER lab7;": {true, true}, "tok_4f": {}} {
			err := os.WriteFile(path, []byte(strings.Repeat("x", before)+text), 0o600)
			reveals, revealsErr := testMask().FileReveals(path)
			holds, holdsErr := testMask().FileHolds(path)
			if err := errors.Join(err, revealsErr, holdsErr); err != nil || [2]bool{reveals, holds} != want {
				t.Errorf("%q after %d bytes: got %t, %t, %v, want %v", text, before, reveals, holds, err, want)
			}
		}
	}
}
