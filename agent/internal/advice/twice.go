package advice

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// findSecondArchive finds the words of a build file that each bring the same archive to a link.
func (q *inquiry) findSecondArchive() remedy { return q.waysOf(libraryName(q.GetSubject())) }

func (q *inquiry) waysOf(name string) remedy {
	t := q.targetOf(q.command)
	var ways []string
	var last location
	for _, w := range t.links() {
		through := ""
		if automake, isAutomake := t.(automakeTarget); isAutomake {
			through = automake.brings(w.text, name, 0)
		} else if strings.Contains(w.text, name) {
			through = w.text
		}
		if through != "" {
			ways, last = append(ways, fmt.Sprintf("%s (%s)", w.at, through)), w.at
		}
	}
	if len(ways) < 2 {
		return remedy{}
	}
	r := advise("lib%s comes by %s. Keep only one of them.", name, english.WordSeries(ways[:min(len(ways), 2*mostChoices)], "and")).about(name)
	r.at = last
	return r
}

// brings says how a word of the target's link variable leads to a library. It returns "" if it does not.
func (t automakeTarget) brings(text, library string, depth int) string {
	const deepest = 4
	generated := t.a.buildFile(t.dir + "/Makefile") // It has the variables' values, and only the branches that configure chose.
	chosen := strings.Fields(generated.expand("$(" + strings.Join(t.linkVariables(), ") $(") + ")"))
	for _, name := range strings.Fields(generated.expand(text)) {
		file := absolute(t.dir, name)
		if !slices.Contains(chosen, name) || libraryName(file) == "" {
			continue
		}
		steps := slices.Compact([]string{text, name})
		switch {
		case libraryName(file) == library:
			return strings.Join(steps, ", which has ")
		case libraryName(t.a.resolve(file)) == library:
			return strings.Join(steps, ", which has ") + ", a symlink to it"
		case depth < deepest && t.a.holds(file, library, depth+1):
			return strings.Join(steps, ", which has ") + ", which holds it"
		}
	}
	return ""
}

// holds reports whether one of libtool's convenience libraries has taken in another.
func (a *adviser) holds(file, library string, depth int) bool {
	if path.Ext(file) != ".la" || !strings.Contains(a.text(file), "library_names=''") {
		return false
	}
	for dir := path.Dir(file); a.isInWorkspace(dir); dir = path.Dir(dir) {
		if makefile := a.sourceDirOf(dir) + "/Makefile.am"; a.isDelivered(makefile) {
			t := a.automakeTargetOf(command{dir: dir, output: file, isLink: true}, makefile)
			if slices.ContainsFunc(t.links(), func(w word) bool { return t.brings(w.text, library, depth) != "" }) {
				return true
			}
		}
	}
	return false
}

// findSecondDefinition finds the sources that each define a symbol, and the lines that bring them to the link.
func (q *inquiry) findSecondDefinition() remedy {
	name, _, _ := strings.Cut(q.GetSubject(), "(")
	var sources, ways []string
	for _, file := range q.command.inputs {
		if compiled := q.commandOf(file).sources; path.Ext(file) == ".o" && len(compiled) > 0 && q.object(file).exports[name] {
			sources = append(sources, compiled[0])
		}
	}
	if len(sources) < 2 {
		return q.findArchiveInAnother(name)
	} else if sources[0] == sources[1] {
		return q.findSecondListing(sources[0])
	}
	for _, source := range sources[:min(len(sources), mostChoices)] {
		at := location{q.short(source), q.lineOfDefinition(source, name)}
		if inHeader := q.findDefinitionInHeader(name); at.line == 0 && inHeader.text != "" {
			return inHeader
		} else if listed := q.mentionsOf(source); len(listed) > 0 {
			ways = append(ways, fmt.Sprintf("%s (listed at %s)", at, listed[0].at))
		} else {
			ways = append(ways, at.String())
		}
	}
	return advise("%s define it. Build only one of them, or rename one definition, or make it static.", english.WordSeries(ways, "and")).about(name)
}

// findArchiveInAnother is for a link that names an archive, and also one that has taken in its objects.
func (q *inquiry) findArchiveInAnother(symbol string) remedy {
	for _, file := range q.command.inputs {
		if path.Ext(file) != ".a" || !q.object(file).exports[symbol] {
			continue
		} else if r := q.waysOf(libraryName(file)); r.text != "" {
			return r
		}
	}
	return remedy{}
}

func (q *inquiry) findSecondListing(source string) remedy {
	listed := q.mentionsOf(source)
	if len(listed) < 2 {
		return remedy{}
	}
	var places []string
	for _, m := range listed[:min(len(listed), 2*mostChoices)] {
		places = append(places, m.at.String())
	}
	r := advise("%s is linked twice. It is listed at %s: take one of those out.", q.short(source), english.WordSeries(slices.Compact(places), "and")).about(path.Base(source))
	r.at = listed[len(listed)-1].at
	return r
}

func (q *inquiry) findDefinitionInHeader(name string) remedy {
	headers := q.filesWhere(func(file string) bool {
		return isHeader(file) && q.ctx.Err() == nil && q.lineOfDefinition(file, name) > 0
	})
	if len(headers) != 1 {
		return remedy{}
	}
	at := location{q.short(headers[0]), q.lineOfDefinition(headers[0], name)}
	r := advise("The header %s defines it, and so does each source that includes that. Declare a variable extern there, and define it in one source; make a function static inline.", at).about(name)
	r.at = at
	return r
}
