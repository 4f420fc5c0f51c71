package mask

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const token = "tok_4f9a0c27d1e8b3657a" //nolint:gosec // It is made up.

func testMask() *Mask {
	return New([]*kilnv1.Variable{{Name: "TOKEN", Value: token}, {Name: "PIN", Value: "abab1"}, {Name: "FILE", Value: "{\n  SERVER lab7\n}\n"}})
}

func TestTextIsMaskedHoweverItIsSplit(t *testing.T) {
	m, random := testMask(), rand.New(rand.NewPCG(1, 1)) //nolint:gosec // It must repeat.
	for text, want := range map[string]string{
		"key " + token + ".\n":          "key ***.\n",
		"ababab1 abab":                  "ab*** abab",
		"cut: " + token[:14] + "...":    "cut: ***...",
		token[8:] + " and " + token[:5]: "*** and tok_4",
		"{ SERVER lab7 }":               "{*** }",
		"{\n  SERVER lab7\n}\n":         "***\n",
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
		for text, want := range map[string]string{token: "TOKEN", token[1:]: ""} {
			if err := os.WriteFile(path, []byte(strings.Repeat("x", before)+text), 0o600); err != nil {
				t.Fatal(err)
			} else if got, err := testMask().SecretIn(path); got != want || err != nil {
				t.Errorf("after %d bytes: got %q, %v, want %q", before, got, err, want)
			}
		}
	}
}
