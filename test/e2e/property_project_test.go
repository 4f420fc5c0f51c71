package e2e

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"text/template"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
)

// A blueprint says what a project is made from, and how it can change.
type blueprint struct {
	// system names its template in testdata/property.
	system string
	seed   int
	moves  moves
	// rules are those of a generated project. The others have none.
	rules []*rule
}

func (b blueprint) random() *rand.Rand {
	return rand.New(rand.NewPCG(uint64(b.seed), uint64(b.system[0]))) //nolint:gosec // It must repeat.
}

// templates are the files whose output, one after the other, is the project's tree.
func (b blueprint) templates() []string {
	if b.rules != nil {
		return []string{b.system + ".tmpl"}
	}
	return []string{"common.tmpl", b.system + ".tmpl"}
}

// A subject is a project on a farm of its own.
type subject struct {
	blueprint
	t      *testing.T
	ts     *testscript.TestScript
	parsed *template.Template
	// gate and site are directories on the node. gate holds steps up, and site has headers and tools.
	gate, site string
	players    int
	// referee makes the clean builds. As another user, it shares no workspace or cache with a player.
	referee user
	// references has their outcomes, by the knobs as text.
	references map[string]reference
}

func newSubject(t *testing.T, ts *testscript.TestScript, project blueprint) *subject {
	t.Helper()
	s := &subject{blueprint: project, t: t, ts: ts, gate: ts.MkAbs("gate"), site: ts.MkAbs("site"),
		referee: newUser(ts, "referee"), references: map[string]reference{}}
	s.parsed = template.New("").Option("missingkey=zero").Funcs(template.FuncMap{
		"gate": func() string { return s.gate }, "site": func() string { return s.site }, "rules": s.rulesWith,
	})
	for _, name := range s.templates() {
		_, err := s.parsed.ParseFiles("testdata/property/" + name)
		ts.Check(err)
	}
	return s
}

// render returns the files of the checkout, and those of the site, whose names in a template start with "site/".
func (s *subject) render(k knobs) (checkout, site map[string]file) {
	var text bytes.Buffer
	for _, name := range s.templates() {
		s.ts.Check(s.parsed.ExecuteTemplate(&text, name, k))
	}
	checkout, site = map[string]file{}, map[string]file{}
	for _, f := range txtar.Parse(text.Bytes()).Files {
		name := strings.TrimRight(f.Name, "*@")
		rendered := file{f.Name[len(name):], string(f.Data)}
		if name, onNode := strings.CutPrefix(name, "site/"); onNode {
			site[name] = rendered
		} else {
			checkout[name] = rendered
		}
	}
	return checkout, site
}
