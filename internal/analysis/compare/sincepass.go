package compare

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SincePass is how a failed job differs from the last one like it that passed.
type SincePass struct {
	build          uint64
	passed, failed *kilnv1.Result
	// paths has all that has changed in the tree, and edits the first few small files among them. Both are nil until the trees are read.
	paths []string
	edits []edit
}

// edit has the text of a file before and after.
type edit struct {
	tree.Change
	before, after string
}

// NewSincePass takes the build that passed, and the two results.
func NewSincePass(build uint64, passed, failed *kilnv1.Result) *SincePass {
	return &SincePass{build: build, passed: passed, failed: failed}
}

// ReadTrees adds the changes to the source.
func (s *SincePass) ReadTrees(blobs blob.Source, before, after blob.Digest) error {
	const mostEdits, largest = 200, 1 << 20
	changes, err := tree.NewReader(blobs).Diff(before, after)
	s.paths = []string{}
	for _, change := range changes {
		if s.paths = append(s.paths, change.Path); len(s.edits) == mostEdits || max(change.Old.Size, change.New.Size) > largest {
			continue
		}
		var texts [2]bytes.Buffer
		for i, entry := range []tree.Entry{change.Old, change.New} {
			if entry.Kind.IsFile() && err == nil {
				err = blob.Copy(&texts[i], blobs, entry.Digest)
			}
		}
		s.edits = append(s.edits, edit{change, texts[0].String(), texts[1].String()})
	}
	return err
}

// BearingOn returns sentences about the changes that may have caused a finding.
func (s *SincePass) BearingOn(f *kilnv1.Finding) (sentences []string) {
	const few, longest = 3, 400
	var facts []string
	for _, e := range s.edits {
		if fact := e.bearingOn(f); fact != "" && len(facts) < few {
			facts = append(facts, fact)
		}
	}
	if len(facts) == 0 && len(s.paths) > 0 && len(s.paths) <= few {
		facts = append(facts, "the tree has changed only in "+prose.FirstFew(s.paths, few, ", "))
	}
	tools := slices.Concat(versionChanges(s.passed.GetToolchain(), s.failed.GetToolchain()), versionChanges(s.passed.GetSdks(), s.failed.GetSdks()))
	if len(tools) > 0 {
		facts = append(facts, prose.FirstFew(tools, few, ", "))
	} else if s.paths != nil && len(s.paths) == 0 {
		facts = append(facts, "the tree has not changed")
	}
	for _, fact := range facts {
		sentences = append(sentences, finding.Printable(fmt.Sprintf("Since build %d passed, %s.", s.build, fact), longest))
	}
	return sentences
}

type versioned interface {
	GetName() string
	GetVersion() string
}

func versionChanges[T versioned](before, after []T) (facts []string) {
	for _, now := range after {
		i := slices.IndexFunc(before, func(old T) bool { return old.GetName() == now.GetName() })
		isSame := slices.ContainsFunc(before, func(old T) bool { return old.GetName() == now.GetName() && old.GetVersion() == now.GetVersion() })
		if i >= 0 && !isSame {
			facts = append(facts, fmt.Sprintf("%s has gone from %s to %s", now.GetName(), before[i].GetVersion(), now.GetVersion()))
		}
	}
	return facts
}

// bearingOn returns "" if nothing ties the edit to the finding.
func (e edit) bearingOn(f *kilnv1.Finding) string {
	names := slices.DeleteFunc(append([]string{f.GetSubject()}, f.GetLeads()...), func(name string) bool { return name == "" })
	isAbout := func(word string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return refersTo(word, name) })
	}
	lines := strings.Split(e.after, "\n")
	switch line := int(f.GetLine()); {
	case e.New.Kind == 0 && isAbout(e.Path):
		return e.Path + " has been removed"
	case e.Old.Kind == 0 || e.New.Kind == 0:
		return ""
	case e.Path == f.GetFile() && line > 0 && line <= len(lines) && countOf(strings.Split(e.before, "\n"), lines[line-1]) < countOf(lines, lines[line-1]):
		return "you have changed this line"
	}
	counts := wordCounts(e.after)
	for word, count := range wordCounts(e.before) {
		counts[word] -= count
	}
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		if counts[word] < 0 && isAbout(word) {
			return fmt.Sprintf("%s has been taken out of %s", word, e.Path)
		}
	}
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		if counts[word] > 0 && isAbout(word) {
			return fmt.Sprintf("%s has been added to %s", word, e.Path)
		}
	}
	return ""
}

func countOf(lines []string, line string) int {
	return len(slices.DeleteFunc(slices.Clone(lines), func(other string) bool { return other != line }))
}

// wordCounts keeps a flag or a path in one piece, with the variables in it.
func wordCounts(text string) map[string]int {
	counts := map[string]int{}
	text = strings.NewReplacer("$(", "${", ")/", "}/").Replace(text)
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`()"'<>,;=*&\`, r) }) {
		if strings.Contains(word, "${") && !strings.Contains(word, "}") {
			word += "}"
		}
		counts[word]++
	}
	return counts
}

// refersTo reports whether a word of a file stands for a symbol, a file, a directory or a library of some name.
func refersTo(word, name string) bool {
	last := path.Base(strings.TrimPrefix(word, "-I"))
	library, _, _ := strings.Cut(strings.TrimPrefix(last, "lib"), ".")
	return word == name || last == path.Base(name) || word == "-l"+name || strings.HasPrefix(last, "lib") && library == name || word+"_" == name
}
