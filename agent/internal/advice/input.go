package advice

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// findInput finds the line that names a file which does not exist, and the file that may be meant.
func (q *inquiry) findInput() remedy {
	name := leadingVariables.ReplaceAllString(q.short(q.GetSubject()), "")
	written := q.mentions(func(text string) bool {
		text = "/" + leadingVariables.ReplaceAllString(text, "")
		return path.Base(text) == path.Base(name) && (strings.HasSuffix(text, "/"+name) || strings.HasSuffix("/"+name, text))
	})
	// A word that has only the name's end must get the rest from its build file's directory.
	written = slices.DeleteFunc(written, func(m mention) bool {
		return !strings.HasSuffix(path.Join("/", path.Dir(m.at.file), leadingVariables.ReplaceAllString(m.text, "")), "/"+name) && !strings.HasSuffix(m.text, name)
	})
	if len(written) == 0 || path.Ext(name) == "" {
		return remedy{}
	} else if _, hasRule := q.ruleFor(name); hasRule {
		return remedy{}
	}
	if i := slices.IndexFunc(written, func(m mention) bool { return strings.HasSuffix(m.in.head, "LIBRARIES") }); i >= 0 {
		return advise("%s makes %s, and had not yet when %s needed it. Check the path, and that SUBDIRS has its directory first.",
			written[i].at, name, cmp.Or(q.Needer, "a command")).about(path.Base(name), path.Base(path.Dir(written[i].at.file)))
	}
	var places []string
	for _, m := range written[:min(len(written), mostChoices)] {
		places = append(places, m.at.String())
	}
	r := advise("%s is named at %s, and is not in the tree. Add the file, and check that git does not ignore it, or take it out there.", name, strings.Join(places, " and "))
	if meant := q.meantInput(path.Join(q.Source, path.Dir(written[0].at.file), leadingVariables.ReplaceAllString(written[0].text, "")), name); meant != "" {
		r = advise("%s is named at %s, and the tree has %s, which no build file names. If that is meant, correct the name.", name, strings.Join(places, " and "), q.short(meant))
	}
	if len(written) == 1 {
		r.at = written[0].at
	}
	return r.about(path.Base(name))
}

// meantInput returns the file with nearly the name of a missing one, or with its name in a directory just below. It may be "".
// The missing file is at one of two paths, since a build file may be included from the top.
func (q *inquiry) meantInput(besideBuildFile, name string) string {
	dirs, files := []string{path.Dir(besideBuildFile), path.Dir(path.Join(q.Source, name))}, map[string]string{}
	for _, file := range q.filesWhere(func(file string) bool { return path.Ext(file) == path.Ext(name) && q.isDelivered(file) }) {
		isBeside, isMoved := slices.Contains(dirs, path.Dir(file)), path.Base(file) == path.Base(name) && slices.Contains(dirs, path.Dir(path.Dir(file)))
		if (isBeside || isMoved) && len(q.mentionsOf(file)) == 0 {
			files[stem(file)] = file
		}
	}
	return cmp.Or(files[stem(name)], files[nearest(stem(name), files, typoIn(stem(name)))])
}

// addSource is the remedy for a source that has what the build lacks. It is none if a build file names that source.
func (q *inquiry) addSource(source, what string) remedy {
	if q.isInBuild(source) {
		return remedy{}
	}
	return advise("%s defines %s, and no build file names it. Add it %s.", q.short(source), what, q.whereToList(source)).about(path.Base(source))
}

// isInBuild reports whether a source has been compiled, or a build file names it or its object.
func (q *inquiry) isInBuild(source string) bool {
	base := strings.TrimSuffix(source, path.Ext(source))
	return q.objectOf(source) != "" || len(q.mentionsOf(source))+len(q.mentionsOf(base+".o"))+len(q.mentionsOf(base+".lo")) > 0
}

func (q *inquiry) whereToList(source string) string {
	var places []string
	for _, s := range q.listsOfNeighbours(source) {
		if isMakefile(s.at.file) && s.head != "" {
			places = append(places, s.head+" in "+s.at.String())
		} else {
			places = append(places, "the list at "+s.at.String())
		}
	}
	if len(places) == 0 {
		return "to the sources of the target that should have it"
	}
	return "beside its neighbours, to " + english.WordSeries(places, "or")
}

// listsOfNeighbours returns the statements that name most of the other sources in a source's directory.
func (q *inquiry) listsOfNeighbours(source string) (lists []statement) {
	const mostNeighbours = 20
	neighbours := q.filesWhere(func(file string) bool { return path.Dir(file) == path.Dir(source) && isSource(file) })
	counts := map[location]int{}
	for _, file := range neighbours[:min(len(neighbours), mostNeighbours)] {
		for _, m := range q.mentionsOf(file) {
			if counts[m.in.at]++; counts[m.in.at] == 1 && !strings.Contains(m.in.head, "DIST") {
				lists = append(lists, m.in)
			}
		}
	}
	slices.SortStableFunc(lists, func(a, b statement) int { return counts[b.at] - counts[a.at] })
	end := min(len(lists), mostChoices)
	for end > 1 && 2*counts[lists[end-1].at] < counts[lists[0].at] {
		end--
	}
	return lists[:end]
}

// findFlag finds where an option that the compiler refuses is written.
func (q *inquiry) findFlag() remedy {
	flag := q.GetSubject()
	if !strings.HasPrefix(flag, "-") || len(flag) <= len("-L") || slices.Contains([]string{"-rpath", "-soname"}, flag) {
		return remedy{}
	} else if slices.ContainsFunc(q.Settings, func(setting string) bool { return slices.Contains(strings.FieldsFunc(setting, isSpaceOrEquals), flag) }) {
		return advise("%s comes from the recipe or from the command line. %s", flag, q.GetRemedy())
	}
	written := q.mentions(func(text string) bool { return text == flag || strings.HasSuffix(text, ","+flag) })
	if len(written) != 1 {
		return remedy{}
	}
	r := advise("%s passes it. %s", written[0].at, q.GetRemedy()).about(flag)
	r.at = written[0].at
	return r
}

func isSpaceOrEquals(r rune) bool { return r == ' ' || r == '=' }
