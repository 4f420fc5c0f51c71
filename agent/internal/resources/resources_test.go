package resources

import (
	"errors"
	"math"
	"testing"
	"time"
)

func TestTheLeastRoomBetweenTwoLooks(t *testing.T) {
	type look struct{ millisecond, free int64 }
	for name, c := range map[string]struct {
		looks []look
		want  int64
	}{
		"a disk at rest":                              {[]look{{0, 900}, {10, 900}, {5000, 900}}, 900},
		"a writer that goes on":                       {[]look{{0, 900}, {10, 800}, {5000, 700}}, 700},
		"a writer whose file is gone soon":            {[]look{{0, 900}, {10, 800}, {20, 900}}, 700},
		"a writer that had the time to fill the disk": {[]look{{0, 900}, {10, 800}, {200, 900}}, 0},
	} {
		var trend diskTrend
		for _, l := range c.looks {
			trend.add(l.free, time.UnixMilli(l.millisecond))
		}
		if trend.lowest != c.want {
			t.Errorf("%s: got %d, want %d", name, trend.lowest, c.want)
		}
	}
}

func TestALimitThatIsNearlyReachedIsAShortage(t *testing.T) {
	if err := (&Watcher{Disk: Disk{Dir: t.TempDir()}}).Check(); err != nil {
		t.Fatal(err)
	}
	for used, isShort := range map[int]bool{1: false, 2: true} {
		if err := checkLimits([]taskLimit{{"a limit", 2, func() int { return used }}}, math.MaxInt, reserveForAgent); (err != nil) != isShort {
			t.Errorf("with %d of 2: got %v", used, err)
		}
	}
}

func TestAKillForWantOfMemoryIsAShortage(t *testing.T) {
	if _, isShort := errors.AsType[*ShortageError](Memory{killsBefore: "oom_kill -1"}.Check()); !isShort || oomKills() == "" {
		t.Errorf("the kernel's count is %q, and a change of it is not noticed", oomKills())
	}
}
