package source

import (
	"bytes"
	"testing"

	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// release is an autotools tree whose files all have the time 1000. `at TIME FILE` edits one.
const releaseTree = `at() { t=$1; shift; for f; do echo >>$f; touch -d @$t $f; done; }
mkdir m4 lib data; touch configure configure.ac Makefile.in lib/Makefile.am lib/Makefile.in m4/inner.m4 data/skeleton.m4 rules.am unused.am a.y a.c
echo 'm4_include([m4/outer.m4])' >aclocal.m4; echo 'm4_include([m4/inner.m4])' >m4/outer.m4; echo 'include $(top_srcdir)/rules.am' >Makefile.am
find . -type f | xargs touch -d @1000
`

const committed = releaseTree + "git init -q; git add .; git commit -qm one\n"

func TestWhatCountsAsEdited(t *testing.T) {
	for name, c := range map[string]struct {
		script, edited string
		regenerate     bool
	}{
		"an untouched tarball":              {releaseTree + "at 1001 configure.ac; at 2000 data/skeleton.m4 unused.am", "", false},
		"a clean checkout":                  {committed + "touch -d @2000 a.y; touch -d @1000.5 configure.ac", "", false},
		"an edit, and what came after it":   {committed + "at 3000 a.y; at 2000 early; at 4000 0-late", "a.y 0-late", false},
		"a staged edit":                     {committed + "at 3000 a.y; git add a.y; at 2000 a.c", "a.c a.y", false},
		"a deleted file":                    {committed + "rm a.y", "", false},
		"configure.ac in a tarball":         {releaseTree + "at 1002 configure.ac", "configure.ac", true},
		"a macro that is included":          {releaseTree + "at 1002 m4/inner.m4", "m4/inner.m4", true},
		"a fragment that is included":       {releaseTree + "at 1002 rules.am", "rules.am", true},
		"a fragment that was regenerated":   {releaseTree + "at 1002 rules.am; at 1003 Makefile.in", "", false},
		"a quick edit that git knows of":    {committed + "at 1000.5 lib/Makefile.am", "lib/Makefile.am", true},
		"an edit that was regenerated":      {committed + "at 2000 configure.ac; at 2001 configure", "configure.ac configure", false},
		"a tree that ships no configure":    {releaseTree + "rm configure; at 2000 Makefile.am", "", false},
		"a configure that is not generated": {releaseTree + "rm configure.ac; at 2000 aclocal.m4", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			checkout, _ := takeAfter(t, c.script)
			source := checkout.Source()
			if got := string(bytes.Join(source.GetEdited(), []byte(" "))); got != c.edited || source.GetRegenerate() != c.regenerate {
				t.Errorf("edited %q, regenerate %v; want %q, %v", got, source.GetRegenerate(), c.edited, c.regenerate)
			}
		})
	}
}

func TestEditsOfAProjectInASubdirectory(t *testing.T) {
	_, dir := takeAfter(t, committed+"at 2000 a.y; at 3000 lib/Makefile.am")
	checkout, err := Take(t.Context(), dir+"/lib", t.TempDir(), tree.DefaultLimit)
	if err != nil || len(checkout.Edited) != 1 || string(checkout.Edited[0]) != "Makefile.am" {
		t.Errorf("got %q, %v", checkout.Edited, err)
	}
}

func TestACommitHasNoEdits(t *testing.T) {
	_, dir := takeAfter(t, committed+"at 2000 configure.ac")
	checkout, err := TakeCommit(t.Context(), dir, t.TempDir(), tree.DefaultLimit)
	if err != nil || checkout.Edited != nil || checkout.Regenerate {
		t.Errorf("got %q, %v, %v", checkout.Edited, checkout.Regenerate, err)
	}
}

func TestALongListKeepsTheEditsAndTheNewest(t *testing.T) {
	checkout, _ := takeAfter(t, committed+"at 2000 a.y; at 2500 dropped; seq 2100 | xargs touch -d @3000; at 4000 newest")
	edited := checkout.Edited
	if len(edited) != kilnv1.MaxEdited || string(edited[0]) != "a.y" || string(edited[1]) == "dropped" || string(edited[len(edited)-1]) != "newest" {
		t.Errorf("got %d files, from %q to %q", len(edited), edited[:2], edited[len(edited)-1])
	}
}
