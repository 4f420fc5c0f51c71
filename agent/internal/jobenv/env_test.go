package jobenv

import (
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestParallelismFitsCoresMemoryAndSlots(t *testing.T) {
	for _, c := range []struct {
		cores, slots int32
		gibibytes    int64
		exclusive    bool
		want         int
	}{{64, 4, 256, false, 16}, {64, 4, 256, true, 64}, {64, 1, 16, false, 16}, {64, 4, 16, true, 16}, {2, 4, 8, false, 1}, {8, 1, 0, false, 8}} {
		e := Env{Node: &Node{Machine: &kilnv1.Machine{Cores: c.cores, Slots: c.slots, MemoryBytes: c.gibibytes << 30}},
			Assignment: &kilnv1.Assignment{Exclusive: c.exclusive}}
		if got := e.parallelism(); got != c.want {
			t.Errorf("%+v: got -j%d", c, got)
		}
	}
}
