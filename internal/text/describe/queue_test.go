package describe

import (
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestAllWhoAreAheadAreCountedInJobs(t *testing.T) {
	outlook := &kilnv1.Outlook{}
	for _, user := range []string{"a", "b", "c", "d", "e"} {
		outlook.Ahead = append(outlook.Ahead, &kilnv1.JobsOfUser{User: user, Jobs: 20})
	}
	if got := WhoIsAhead(outlook); got != "20 of a, 20 of b, 20 of c, and 40 more" {
		t.Errorf("got %q", got)
	}
}
