package farm

import (
	"fmt"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// supersede cancels the jobs that a newer build of the same tree and recipe has too.
func (b *batch) supersede(newer *build) {
	has := map[string]*kilnv1.Requirements{}
	for _, j := range newer.jobs {
		has[j.record.GetName()] = j.record.GetRequirements()
	}
	isStillWanted := func(j *job) bool {
		wanted, named := has[j.record.GetName()]
		return !named || areElsewhere(wanted, b.record(j).GetRequirements())
	}
	for _, builds := range []map[uint64]*build{b.farm.builds, b.created} {
		for _, older := range builds {
			if older != newer && outdates(newer.header, older.header) {
				b.cancelSuperseded(newer.header.GetId(), slices.DeleteFunc(slices.Clone(older.jobs), isStillWanted)...)
			}
		}
	}
}

// cancelSuperseded cancels superseded jobs. One that a stack waits for goes on, until the jobs that wait are superseded too.
func (b *batch) cancelSuperseded(newer uint64, jobs ...*job) {
	for _, j := range jobs {
		if b.isWaitedFor(j) {
			if !b.record(j).GetState().Ended() {
				b.edit(j, func(record *kilnv1.Job) { record.SupersededBy = newer })
			}
			continue
		}
		b.cancelJob(fmt.Sprint("the newer build ", newer), j)
		for _, used := range b.awaitedJobs(j) {
			if by := b.record(used).GetSupersededBy(); by != 0 {
				b.cancelSuperseded(by, used)
			}
		}
	}
}

// outdates spares releases and bisections: they are of a commit, which no edit changes.
func outdates(newer, older *kilnv1.Build) bool {
	return older.GetOrigin() != kilnv1.OriginRelease && older.GetOrigin() != kilnv1.OriginBisect &&
		older.GetCheckout() == newer.GetCheckout() && older.GetOwner() == newer.GetOwner() && older.GetRecipeName() == newer.GetRecipeName()
}

// areElsewhere tells jobs of one name apart. A single --arch or --node is no part of a name, nor is the arch that a stack asks for.
func areElsewhere(a, b *kilnv1.Requirements) bool {
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	return differ(a.GetArch(), b.GetArch()) || differ(a.GetNode(), b.GetNode())
}
