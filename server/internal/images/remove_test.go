package images

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/refusal"
)

func usersOf(records ...*kilnv1.Image) Users {
	build, users := &kilnv1.Build{Id: 7, Jobs: []*kilnv1.Job{{}}}, Users{}
	for _, record := range records {
		build.Jobs = append(build.Jobs, &kilnv1.Job{Image: &kilnv1.JobImage{Id: record.GetId()}})
	}
	users.Add(build)
	return users
}

// derive returns what withPackages makes of an image. The new layer has 8 bytes.
func (s *site) derive(base *kilnv1.Image) *kilnv1.Image {
	a := s.start(base, withPackages, blob.Digest{})
	a.finish(nil)
	return a.task.GetImage()
}

func TestRemoveTakesDerivedImagesTooButNoneInUse(t *testing.T) {
	s := newSite(t)
	base, other := s.addFile("a.tar", "a"), s.addFile("b.tar", "b")
	derivedID := idOf(s.derive(base)).String()[:12]
	for _, reference := range []string{"a.tar", base.GetNames()[0].Pinned(), idOf(base).String(), derivedID} {
		if _, err := s.Remove(reference, usersOf(base)); !isRefusal(err, refusal.Unfit, "build 7 uses") || len(s.List()) != 3 {
			t.Errorf("%s: got %v, and %q is left", reference, err, s.titles())
		}
	}
	for _, reference := range []string{"", "c.tar", derivedID[:7]} {
		if _, err := s.Remove(reference, nil); !isRefusal(err, refusal.NotFound, "kiln image ls") {
			t.Errorf("%q: got %v", reference, err)
		}
	}
	if must(s.Remove(derivedID, usersOf(other))); !slices.Equal(s.titles(), []string{"a.tar", "b.tar"}) {
		t.Errorf("after the removal of the derived image, %q is left", s.titles())
	}
	s.derive(base)
	removed := must(s.Remove(idOf(base).String()[:8], usersOf(other)))
	if s.restart(); len(removed) != 2 || !slices.Equal(s.titles(), []string{"b.tar"}) || s.Use(base.GetId()) != nil {
		t.Errorf("after the removal of the base, %q is left", s.titles())
	}
}

func TestExpire(t *testing.T) {
	const day, always, unlimited = 24 * time.Hour, 1000 * 24 * time.Hour, math.MaxInt64
	for name, c := range map[string]struct {
		keepFor, grace time.Duration
		maxBytes       int64
		isOldInUse     bool
		want           []string
	}{
		"nothing is due":                 {always, 0, 36, false, []string{"middle", "new", "new + packages", "old", "old + packages"}},
		"by age":                         {4 * day, 0, unlimited, false, []string{"middle", "new", "new + packages"}},
		"a base stays for what is on it": {2 * day, 0, unlimited, false, []string{"new", "new + packages"}},
		"by size":                        {always, 0, 35, false, []string{"middle", "new", "new + packages"}},
		"in use":                         {0, 0, 0, true, []string{"old", "old + packages"}},
		"asked for a moment ago":         {0, 2 * day, 0, false, []string{"new", "new + packages"}},
	} {
		s := newSite(t)
		s.Grace = c.grace
		old, middle, recent := s.addFile("old", "old layer."), s.addFile("middle", "the middle"), s.addFile("new", "new one.")
		now := time.Now()
		for record, age := range map[*kilnv1.Image]time.Duration{old: 5 * day, s.derive(old): 6 * day, middle: 3 * day, recent: 9 * day, s.derive(recent): day} {
			s.askedAt[idOf(record)] = now.Add(-age)
		}
		users := usersOf()
		if c.isOldInUse {
			users = usersOf(old)
		}
		removed := must(s.Expire(now.Add(-c.keepFor), c.maxBytes, users))
		if s.restart(); !slices.Equal(s.titles(), c.want) || removed != 5-len(c.want) {
			t.Errorf("%s: %d were removed, and %q is left; want %q", name, removed, s.titles(), c.want)
		}
	}
}
