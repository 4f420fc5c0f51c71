package diagnose

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

const maxWarnings = 5000

// Warning is one warning of a compiler.
type Warning struct {
	// File is relative to the top of the tree, or as the compiler named it if it lies outside.
	File string
	Line int
	// Flag is the option that controls it, such as -Wswitch, if the compiler says.
	Flag    string
	Message string
	// Fingerprint stays the same when lines shift.
	Fingerprint string
	// Unit is the source file that was being compiled, if the log tells.
	Unit string
}

type warningKey struct {
	diagnostic
	dir string
}

type loggedWarning struct {
	diagnostic
	unit string
	dirs []makeDir
}

// warnings collects the first occurrence of each compiler warning.
type warnings struct {
	off    bool // Nobody will ask for them.
	logged []loggedWarning
	seen   map[warningKey]struct{}
}

func (w *warnings) clone() warnings {
	return warnings{w.off, slices.Clip(w.logged), maps.Clone(w.seen)}
}

func (w *warnings) add(d diagnostic, unit string, dirs *directories) {
	if w.off || len(w.logged) == maxWarnings {
		return
	}
	if len(d.message) > maxTextBytes {
		message, flag := cutFlag(d.message)
		d.message = clip(message, maxTextBytes) + " [" + clip(flag, maxSubjectBytes) + "]"
	}
	key := warningKey{diagnostic: d}
	if !path.IsAbs(d.file) {
		key.dir = dirs.latest()
	}
	if _, seen := w.seen[key]; seen {
		return
	}
	if w.seen == nil {
		w.seen = map[warningKey]struct{}{}
	}
	// The strings are copied so that the whole line, which may be far longer, can be freed.
	key.file, key.message = strings.Clone(clip(d.file, maxTextBytes)), strings.Clone(d.message)
	w.seen[key] = struct{}{}
	open := dirs.current()
	w.logged = append(w.logged, loggedWarning{key.diagnostic, strings.Clone(clip(unit, maxTextBytes)), slices.Clone(open[max(0, len(open)-32):])})
}

func (w *warnings) list(t tree) []Warning {
	var list []Warning
	seen := map[Warning]bool{}
	name := func(file string, dirs []makeDir) string {
		return clip(cmp.Or(t.resolve(file, dirs), file), maxSentenceBytes)
	}
	for _, logged := range w.logged {
		warning := Warning{File: name(logged.file, logged.dirs), Line: logged.row}
		warning.Message, warning.Flag = cutFlag(clip(logged.message, maxSentenceBytes))
		if !seen[warning] {
			seen[warning] = true
			warning.Unit = name(logged.unit, logged.dirs)
			list = append(list, warning)
		}
	}
	FingerprintWarnings(list)
	return list
}

// FingerprintWarnings sets each warning's fingerprint. Identical warnings in a file are numbered, so that an additional one
// counts as new.
func FingerprintWarnings(list []Warning) {
	byLine := make([]*Warning, len(list))
	for i := range list {
		byLine[i] = &list[i]
	}
	slices.SortStableFunc(byLine, func(a, b *Warning) int { return a.Line - b.Line })
	counts := map[[3]string]int{}
	for _, w := range byLine {
		traits := [3]string{w.File, w.Flag, normalizeMessage(w.Message)}
		if path.IsAbs(w.File) {
			traits[0] = path.Base(w.File)
		}
		counts[traits]++
		w.Fingerprint = finding.Fingerprint("warning", append(traits[:], strconv.Itoa(counts[traits]))...)
	}
}

// cutFlag splits "unused variable [-Wunused-variable]".
func cutFlag(text string) (message, flag string) {
	open := strings.LastIndex(text, " [")
	if open < 0 || !strings.HasSuffix(text, "]") || strings.Contains(text[open+1:], " ") {
		return text, ""
	}
	return text[:open], text[open+2 : len(text)-1]
}
