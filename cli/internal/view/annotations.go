package view

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// GitHub drops a step's annotations past the tenth of a level, and cuts a message at 4,096 characters.
const (
	maxAnnotations = 10
	longestMessage = 4000
	longestTitle   = 250
)

// Tree is the source of a build, as a CI system has checked it out.
type Tree struct {
	Files fs.FS
	// Dir is the way to it from the top of the repository.
	Dir string
}

// place returns a path in the repository, or "" for a file of the node or of the installed tree.
func (t Tree) place(file string, line int32) string {
	if !fs.ValidPath(file) {
		return ""
	}
	if _, err := fs.Stat(t.Files, file); err != nil && line == 0 {
		return ""
	}
	return path.Join(t.Dir, file)
}

type annotation struct {
	severity             kilnv1.Severity
	file, title, message string
	line                 int32
}

// Annotations writes workflow commands for GitHub Actions: one for each finding, whichever jobs share it.
func Annotations(w io.Writer, b *kilnv1.Build, tree Tree) {
	all := slices.Concat(unexplained(b), Each(describe.Groups(b), func(g *describe.Group) annotation { return annotationOf(g, b) }), warningAnnotations(b))
	for _, severity := range []kilnv1.Severity{finding.Error, finding.Warning, finding.Note} {
		level := slices.DeleteFunc(slices.Clone(all), func(a annotation) bool { return a.severity != severity })
		if len(level) > maxAnnotations {
			const shown = maxAnnotations - 1
			level = append(level[:shown], annotation{severity: severity, title: "kiln",
				message: fmt.Sprintf("And %d more, which 'kiln show %d' lists.", len(level)-shown, b.GetId())})
		}
		for _, a := range level {
			fmt.Fprintln(w, a.command(tree))
		}
	}
}

func annotationOf(g *describe.Group, b *kilnv1.Build) annotation {
	f := g.Finding
	// The evidence comes last, since a long message loses its end.
	lines := slices.Concat([]string{f.GetSummary(), f.GetRemedy(), strings.Join(factsOf(g, b), "; ")}, f.GetEvidence())
	return annotation{severity: f.GetSeverity(), file: f.GetFile(), line: f.GetLine(), title: f.GetKind() + " in " + g.Names(),
		message: strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")}
}

// unexplained makes annotations for the jobs that did not pass and have no finding to say why.
func unexplained(b *kilnv1.Build) []annotation {
	var annotations []annotation
	names := map[annotation][]string{}
	for _, j := range b.GetJobs() {
		if !j.GetState().Ended() || j.GetState() == kilnv1.State_STATE_PASSED || describe.RootCause(j) != nil {
			continue
		}
		a := annotation{severity: finding.Error, title: j.GetState().Word(), message: cmp.Or(j.GetReason(), j.GetState().Word())}
		if j.GetState() == kilnv1.State_STATE_SKIPPED {
			a.severity = finding.Note
		}
		if names[a] == nil {
			annotations = append(annotations, a)
		}
		names[a] = append(names[a], j.GetName())
	}
	return Each(annotations, func(a annotation) annotation {
		a.title = prose.FirstFew(names[a], 4, ", ") + " " + a.title
		return a
	})
}

func warningAnnotations(b *kilnv1.Build) (annotations []annotation) {
	bySince := describe.NewWarnings(b)
	for _, since := range slices.Sorted(maps.Keys(bySince)) {
		for _, w := range bySince[since] {
			annotations = append(annotations, annotation{severity: finding.Warning, file: w.GetFile(), line: w.GetLine(),
				title: fmt.Sprintf("new since build %d", since), message: withFlag(w.GetMessage(), w.GetFlag())})
		}
	}
	return annotations
}

var (
	annotationLevels = map[kilnv1.Severity]string{finding.Error: "error", finding.Warning: "warning", finding.Note: "notice"}
	messageEscapes   = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscapes  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

func (a annotation) command(tree Tree) string {
	properties := "title=" + propertyEscapes.Replace(term.Defuse(clip(a.title, longestTitle)))
	if file := tree.place(a.file, a.line); file == "" {
		a.message = location("", a.file, a.line) + a.message
	} else {
		properties += ",file=" + propertyEscapes.Replace(term.Defuse(file))
		if a.line > 0 {
			properties += fmt.Sprintf(",line=%d", a.line)
		}
	}
	return fmt.Sprintf("::%s %s::%s", annotationLevels[a.severity], properties, messageEscapes.Replace(clip(term.Defuse(term.Clean(a.message, false)), longestMessage)))
}

// clip cuts text at a number of bytes, between two characters.
func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
