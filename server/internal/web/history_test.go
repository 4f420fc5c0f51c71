package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// saturday is in a zone whose clocks go forward the night after.
func saturday(t *testing.T) time.Time {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2030, time.March, 30, 10, 30, 0, 0, zone)
}

func TestSinceWhenATargetFails(t *testing.T) {
	v := &visit{now: saturday(t)}
	// A build is a commit's letter and a state's word; one was made each day, the last today.
	for builds, want := range map[string]string{ //nolint:gosec // "passed" is no password.
		"a:passed b:passed":                             "",
		"a:passed b:failed c:failed d:failed e:failed":  "b Wednesday 4 false",
		"a:passed b:failed c:errored d:running":         "b Thursday 1 false",
		"a:failed b:failed":                             "a yesterday 2 true",
		"a:passed b:failed b:passed":                    "",
		"a:passed b:failed a:passed":                    "b yesterday 1 false",
		"a:passed b:failed b:cancelled":                 "b yesterday 1 false",
		"a:failed b:passed c:failed d:skipped e:failed": "c Thursday 2 false",
	} {
		var newestFirst []*kilnv1.Build
		for _, build := range slices.Backward(strings.Fields(builds)) {
			hash, state, _ := strings.Cut(build, ":")
			newestFirst = append(newestFirst, &kilnv1.Build{Commit: hash, CreatedAt: timestamppb.New(v.now.AddDate(0, 0, -len(newestFirst))),
				Jobs: []*kilnv1.Job{{Name: "cuda", State: kilnv1.State(kilnv1.State_value["STATE_"+strings.ToUpper(state)])}}})
		}
		var got string
		if s := streakOf(v, each(commitsOf(newestFirst, nil), func(c *commit) historyCell { return c.cell("cuda") })); s != nil {
			got = fmt.Sprintf("%s %s %d %t", s.First.GetCommit(), s.Since.Text, s.Commits, s.Unbounded)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", builds, got, want)
		}
	}
}

func TestTheCalendarGoesByTheClockOnTheWall(t *testing.T) {
	v := &visit{now: saturday(t)}
	const want = "[{3.19% 12:00} {15.96% 18:00} {28.72% Sun 31} {39.36% 06:00} {52.13% 12:00} {64.89% 18:00} {77.66% Mon 1} {90.43% 06:00}]"
	if got := fmt.Sprint(reservationTimeline(v, nil, nil, 2).Ticks); got != want {
		t.Errorf("got %s", got)
	}
	// The day on which the clocks go back has 25 hours.
	for v.now = v.now.AddDate(0, 6, 0); v.now.Month() != time.November; v.now = v.now.Add(11 * time.Hour) {
		for days := 1; days <= 31; days++ {
			if ticks := reservationTimeline(v, nil, nil, days).Ticks; len(ticks) < 3 || len(ticks) > 13 {
				t.Fatalf("%d days from %v have the ticks %v", days, v.now, ticks)
			}
		}
	}
}
