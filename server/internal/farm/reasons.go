package farm

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// maxNamed is how many nodes a reason names.
const maxNamed = 4

// MissingHardware says what the farm lacks for a job. It is empty if any known node or pool fits, even a busy or offline one.
func (f *Farm) MissingHardware(wanted *kilnv1.Requirements) string {
	need := schedule.NewNeed(wanted)
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.missingHardware(need)
}

// missingHardware is like MissingHardware, for a caller that holds the lock.
func (f *Farm) missingHardware(need schedule.Need) string {
	if _, count := f.scheduler.Fitting(need, 0); count > 0 || f.pools.Fits(need) {
		return ""
	}
	return joinReasons(f.whyNoNodeFits(need), f.pools.Obstacles(need))
}

// whyNoNodeFits says why no node fits.
func (f *Farm) whyNoNodeFits(need schedule.Need) string {
	if len(f.nodes) == 0 {
		return fmt.Sprintf("it needs %s, and no agent has joined this farm", need)
	}
	var obstacles []string
	for _, name := range f.scheduler.FirstNodes(maxNamed) {
		obstacles = append(obstacles, name+" "+need.Obstacle(name, f.nodes[name].record.GetMachine()))
	}
	return fmt.Sprintf("it needs %s, and no node fits (%s)", need, someOf(obstacles, len(f.nodes), "; "))
}

// whyQueued says in words what a job waits for.
func (f *Farm) whyQueued(j *job, now time.Time) string {
	if use := awaitedUse(j.record); use != nil {
		return fmt.Sprintf("it uses %s, which build %d has yet to install", use.GetName(), use.GetBuildId())
	}
	if names := j.record.GetWaitsFor(); len(names) > 0 {
		return "it tests what " + english.WordSeries(names, "and") + " will install"
	}
	if wait, waits := f.waits[j.id()]; waits {
		seconds := (wait.Patience + time.Second - 1).Truncate(time.Second)
		return fmt.Sprintf("%s holds its workspace; waiting up to %v for it", wait.Node, seconds)
	}
	if !f.scheduler.Blocked(j.id(), now) {
		return "about to start"
	}
	if limit := f.scheduler.HeldByLimit(j.id()); limit > 0 {
		return fmt.Sprintf("%s is at the limit of %s", kilnv1.ShareOf(j.build.header.GetOwner()), english.Plural(limit, "running job", ""))
	} else if j.record.GetRun() != nil {
		return f.whyRunWaits(j, now)
	}
	need := schedule.NewNeed(j.record.GetRequirements())
	names, count := f.scheduler.Fitting(need, maxNamed)
	if count == 0 {
		return cmp.Or(f.pools.WhyWaiting(need), f.missingHardware(need))
	}
	for i, name := range names {
		names[i] = name + " " + cmp.Or(f.nodes[name].whyIdle(), f.scheduler.Hindrance(j.id(), 0, name, now))
	}
	return joinReasons(someOf(names, count, ", "), f.pools.WhyWaiting(need))
}

// whyIdle says why a node accepts no jobs. It is empty if the node accepts them.
func (n *node) whyIdle() string {
	switch {
	case n.session == nil:
		return "is offline"
	case n.record.GetDrain() != nil:
		return "is drained (" + n.record.GetDrain().GetReason() + ")"
	case n.session.obstacle != "":
		return "takes no work (" + n.session.obstacle + ")"
	}
	return ""
}

// someOf joins the first few of count items.
func someOf(first []string, count int, separator string) string {
	if count > len(first) {
		first = append(first, fmt.Sprintf("and %d more", count-len(first)))
	}
	return strings.Join(first, separator)
}

// joinReasons joins what is said of nodes and of pools, of which one may be empty.
func joinReasons(ofNodes, ofPools string) string {
	if ofNodes == "" || ofPools == "" {
		return ofNodes + ofPools
	}
	return ofNodes + "; " + ofPools
}
