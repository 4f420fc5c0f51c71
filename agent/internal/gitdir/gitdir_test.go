package gitdir

import (
	"bytes"
	"encoding/gob"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/disk"
)

func TestWhichDigestsChange(t *testing.T) {
	s := newSite(t, tagged, "")
	s.deliver(false)
	for _, c := range []struct {
		script               string
		withHistory          bool
		head, index, history bool
	}{
		{script: "echo u >untracked"},
		{script: "echo c >a.txt", index: true},
		{script: "echo d >a.txt"},
		{withHistory: true, history: true},
		{script: "git add a.txt", withHistory: true, index: true},
		{script: "git tag old v1", withHistory: true, history: true},
		{script: "git tag new", withHistory: true, head: true, history: true},
		{script: "save five", withHistory: true, head: true, index: true},
	} {
		before := s.state.Dirs[0]
		s.run(s.home, c.script)
		s.take(c.withHistory)
		s.write()
		after := s.state.Dirs[0]
		got := []bool{before.Head != after.Head, before.Index != after.Index, before.History != after.History}
		if !slices.Equal(got, []bool{c.head, c.index, c.history}) {
			t.Errorf("%+v: changed are %v", c, got)
		}
	}
	s.run(s.there, "git fsck")
}

func TestWriteMendsOnlyWhatAStepHasAltered(t *testing.T) {
	for _, withHistory := range []bool{false, true} {
		s := newSite(t, tagged, "")
		s.deliver(withHistory)
		var encoded bytes.Buffer
		var decoded State
		must(t, gob.NewEncoder(&encoded).Encode(s.state))
		must(t, gob.NewDecoder(&encoded).Decode(&decoded))
		if !reflect.DeepEqual(decoded, s.state) {
			t.Errorf("the state came back as %v", decoded)
		}
		must(t, os.Link(s.there+"/.git/HEAD", s.temp+"/HEAD"))
		s.run(s.there, "git status")
		s.write()
		s.run(s.there, "test .git/HEAD -ef "+s.temp+"/HEAD")
		for _, script := range []string{"git tag extra", "git rm -q --cached --ignore-unmatch a.txt; git add -f b.txt", "rm -rf .git", "rm -rf .git; ln -s " + s.temp + " .git"} {
			const questions = "git tag; git ls-files; find .git -newermt 2000-01-01"
			want := s.answer(s.there, questions)
			s.run(s.there, script)
			s.write()
			if got := s.answer(s.there, questions); got != want {
				t.Errorf("after %s: %s; want %s", script, got, want)
			}
		}
	}
}

func TestAnEditThatKeepsTimeAndSizeIsSeen(t *testing.T) {
	s := newSite(t, tagged, "")
	s.deliver(true)
	s.run(s.there, "git status; echo c >a.txt")
	must(t, os.Chtimes(s.there+"/a.txt", deliveryTime, deliveryTime))
	s.write()
	if got := s.answer(s.there, "git diff-index --name-only HEAD; git status --short"); got != "a.txt\n M a.txt\nexit 0" {
		t.Error(got)
	}
}

func TestANewCommitLeavesTheOldPacksInPlace(t *testing.T) {
	s := newSite(t, tagged, "")
	s.deliver(true)
	s.run(s.there, "cp -al .git/objects/pack "+s.temp)
	s.run(s.home, "save five")
	s.take(true)
	s.write()
	s.run(s.there, "git fsck; for pack in $(ls "+s.temp+"/pack); do test .git/objects/pack/$pack -ef "+s.temp+"/pack/$pack; done")
}

func TestTheUsersExcludesHideWhatABuildWrites(t *testing.T) {
	s := newSite(t, tagged+"echo '*.o' >.git/info/exclude; echo '*.lo' >../ignore; git config core.excludesFile $PWD/../ignore", "")
	s.deliver(true)
	if got := s.answer(s.there, "touch a.o a.lo a.la; git status --short"); got != "?? a.la\nexit 0" {
		t.Error(got)
	}
}

func TestATreeThatLeavesGitLosesItsDirectory(t *testing.T) {
	s := newSite(t, tagged, "")
	s.deliver(false)
	s.run(s.home, "rm -rf .git")
	s.take(false)
	s.write()
	if disk.Exists(s.there+"/.git") || len(s.state.Dirs) > 0 {
		t.Errorf("still there: %v", s.state)
	}
}
