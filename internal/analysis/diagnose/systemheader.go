package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// frame is a place in the project's code that leads to an error in a system header.
type frame struct {
	place
	logged string
}

func isSystemHeader(file string) bool {
	return strings.HasPrefix(file, "/usr/include/") ||
		path.IsAbs(file) && (strings.Contains(file, "/include/c++/") || strings.Contains(file, "/lib/gcc/") || strings.Contains(file, "/lib/clang/"))
}

// parseFrame reads "a.cc:4:2:   required from here" and "inlined from 'f' at a.c:4:2:", which gcc puts before a message.
func parseFrame(text string) (frame, bool) {
	position, ok := strings.CutSuffix(text, "required from here")
	if !ok && !strings.HasPrefix(text, "inlined from ") {
		return frame{}, false
	}
	at, ok := parsePlace(strings.TrimRight(position, " :,"))
	return frame{at, text}, ok && !isSystemHeader(at.file)
}

// noteCaller takes the frame from a note, which comes after its error.
func (es events) noteCaller(d diagnostic, logged string, now moment) {
	if len(es) == 0 || isSystemHeader(d.file) || !strings.HasSuffix(d.message, "called from here") && !strings.HasSuffix(d.message, "requested here") {
		return
	}
	if e := &es[len(es)-1]; e.from == fromCompiler && e.caller.file == "" && e.last.progress == now.progress {
		e.caller = frame{d.place, logged}
	}
}

// systemEntry is the point where an include chain passes from the project's files to system headers.
type systemEntry struct {
	logged string // The chain's line for the project's file.
	header string // What that includes; empty if it is the end of the chain.
}

// follow reads one line of an include chain. gcc's "from" lines lead outwards, and clang's "In file included from" lines
// inwards.
func (s *systemEntry) follow(file, logged string) {
	outwards := strings.HasPrefix(logged, "from ")
	switch {
	case outwards && s.logged != "":
	case !isSystemHeader(file) && outwards:
		s.logged = logged
	case !isSystemHeader(file):
		*s = systemEntry{logged: logged}
	case outwards || s.header == "":
		s.header = file
	}
}

// blameFor moves a header's "unsupported processor" error to the project's #include. The same line fails on a machine that
// lacks the header, so both get the same finding.
func (s systemEntry) blameFor(e *event) {
	if e.rule.kind != finding.ArchSpecificCode || !isSystemHeader(e.file) || !hasAnyPrefix(e.message, "#error", `"`) {
		return
	}
	if at, ok := parsePlace(strings.TrimRight(s.logged, ":,")); ok {
		e.caller, e.refused = frame{at, s.logged}, path.Base(cmp.Or(s.header, e.file))
	}
}

// atCaller moves an error in a macro, or in a system header, to the project's code that led there. It also returns a sentence
// that names the first place.
func (c cause) atCaller() (cause, string) {
	moved, sentence := *c.event, fmt.Sprintf(" It shows in %s:%d.", c.file, c.row)
	switch {
	case c.rule.kind == finding.CUDAHostCompiler:
		return c, ""
	case c.macro.file != "" && c.macro.place != c.place:
		moved.place, sentence = c.macro.place, fmt.Sprintf(" It shows in %s:%d, through the macro %s.", c.file, c.row, c.macro.name)
	case c.caller.file != "" && isSystemHeader(c.file):
		moved.place = c.caller.place
	default:
		return c, ""
	}
	c.event = &moved
	return c, sentence
}

var generatedAssembly = lazyPattern(`^/.*/cc\w{6}\.s$`)

// describeInstalledHeader replaces the advice to fix the code, if that code is in a header or other file that is not the project's.
func (r reporter) describeInstalledHeader(f *kilnv1.Finding, c cause) {
	e := c.event
	isInstalled := isSystemHeader(e.file) || hasAnyPrefix(e.file, "/usr/local/include/", "/usr/local/cuda", "/usr/lib") && strings.Contains(e.file, "/include/")
	workaround, saysFixCode := strings.CutPrefix(string(e.rule.remedy), "{"+fixCode+"}")
	if saysFixCode && generatedAssembly().MatchString(e.file) {
		f.Remedy = "The compiler wrote that file, and the assembler refuses it. Check the inline assembly of the source, and whether the assembler is as new as the compiler."
	}
	if !isInstalled || f.GetFile() != "" || !saysFixCode {
		return
	}
	if f.GetKind() == finding.WarningAsError {
		f.Remedy = "The header is not the project's: name its directory with -isystem instead of -I, or update its package." + r.remedy(template(workaround), c, f)
		return
	}
	f.Remedy = "The header is not the project's. Look at the macros and headers that come before it, at -std, and at whether its version fits this compiler."
}
