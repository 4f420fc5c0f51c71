package diagnose

import (
	"fmt"
	"path"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// linkInput is an object file, by itself or from an archive.
type linkInput struct {
	archive string // Without its directory: libtool misses a repeat precisely when the paths differ.
	object  string
}

func (in linkInput) String() string {
	if in.archive == "" {
		return in.object
	}
	return fmt.Sprintf("%s(%s)", in.archive, in.object)
}

// The forms: lib.a(x.o); lld's "x.o:(f) in archive lib.a"; libtool's unpacked lib.a/x.o or lib.a/lt1-x.o; x.o.
var linkInputs = lazyPattern(`([^\s/(:;]+\.a)\(([^()]+)\)|([^\s/(:;]+\.o):\(.*\) in archive (\S+)|` +
	`([^\s/(:;]+\.a)/(?:lt\d+-)?([^\s/:]+\.o)\b|([^\s(:;]+\.o)(?::|$)`)

func parseLinkInput(text string) (linkInput, bool) {
	var plain linkInput
	for _, m := range linkInputs().FindAllStringSubmatch(text, 2) {
		if m[7] == "" {
			return linkInput{path.Base(m[1] + m[4] + m[5]), m[2] + m[3] + m[6]}, true
		}
		if plain.object == "" {
			plain.object = m[7]
		}
	}
	return plain, plain.object != ""
}

// definitions returns the two inputs that define a symbol. The linkers spread them over up to five lines.
func definitions(e *event) []linkInput {
	_, at := e.group("subject")
	texts := append([]string{e.text[:at], e.text[at:]}, e.after...)
	if _, named := parseLinkInput(texts[0]); !named && strings.Contains(e.text, "multiple definition") {
		texts[0] = e.before[len(e.before)-1]
	}
	var inputs []linkInput
	for _, text := range texts {
		if in, ok := parseLinkInput(text); ok && len(inputs) < 2 {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

// describeDuplicate says whether one input is linked twice, or two different inputs define the same symbol.
func describeDuplicate(f *kilnv1.Finding, e *event) {
	inputs := definitions(e)
	switch {
	case len(inputs) < 2:
	case inputs[0] != inputs[1]:
		f.Summary += fmt.Sprintf(" It is in both %s and %s.", inputs[1], inputs[0])
	case inputs[0].archive == "":
		f.Remedy = inputs[0].object + " is on the link line twice: list its source only once."
	default:
		archive := inputs[0].archive
		f.Kind, f.Subject, f.File, f.Line = finding.ArchiveLinkedTwice, archive, "", 0
		f.Summary = fmt.Sprintf("%s is linked twice, so %s and all else in its %s is defined twice.", archive, e.value("subject"), inputs[0].object)
		f.Remedy = fmt.Sprintf("List %s only once. Look in LIBADD and LDADD, or after --whole-archive, for a second path to it: "+
			"a symlink, another spelling, or a convenience library that already holds it.", strings.TrimSuffix(archive, ".a"))
	}
}
