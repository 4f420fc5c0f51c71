package farm

import (
	"fmt"
	"slices"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// supersede cancels the jobs that a newer build of the same tree and recipe has too.
func (b *batch) supersede(newer *build) {
	has := map[string]*kilnv1.Job{}
	for _, j := range newer.jobs {
		has[j.record.GetName()] = j.record
	}
	isStillWanted := func(j *job) bool {
		wanted, named := has[j.record.GetName()]
		return !named || haveDifferentTargets(wanted, b.record(j))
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

// outdates reports whether a newer build supersedes an older one. Releases and bisections are never superseded, because they
// build fixed commits.
func outdates(newer, older *kilnv1.Build) bool {
	return older.GetOrigin() != kilnv1.OriginRelease && older.GetOrigin() != kilnv1.OriginBisect &&
		older.GetCheckout() == newer.GetCheckout() && older.GetOwner() == newer.GetOwner() && older.GetRecipeName() == newer.GetRecipeName()
}

// haveDifferentTargets tells apart two jobs of the same name. A name does not include a single --arch, --image or --node, nor the arch
// that a stack asks for.
func haveDifferentTargets(a, b *kilnv1.Job) bool {
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	return differ(a.GetRequirements().GetArch(), b.GetRequirements().GetArch()) || differ(a.GetRequirements().GetNode(), b.GetRequirements().GetNode()) ||
		a.GetImage().GetReference() != b.GetImage().GetReference()
}
