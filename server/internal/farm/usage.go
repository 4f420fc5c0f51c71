package farm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/store"
)

// usageSums adds up what users have had of nodes within a period.
type usageSums struct {
	since, until time.Time
	rows         map[[2]string]*kilnv1.Usage
}

// Usage adds up the builds and the reservations that retention has kept.
func (f *Farm) Usage(request *kilnv1.GetUsageRequest) ([]*kilnv1.Usage, error) {
	l := usageSums{since: request.GetSince().AsTime(), until: time.Now(), rows: map[[2]string]*kilnv1.Usage{}}
	if request.GetUntil() != nil {
		l.until = sooner(l.until, request.GetUntil().AsTime())
	}
	if err := f.store.Usage(l.since, l.until, l.add); err != nil {
		return nil, err
	}
	f.locked(func() {
		for name, n := range f.nodes {
			for j := range n.jobs {
				attempt := j.record.LastAttempt()
				part, _ := attempt.On(name)
				l.add(j.build.header.GetOwner(), cmp.Or(part.GetPool(), name), store.UsageOf(j.record, attempt, part, l.until).Within(l.since, l.until))
			}
		}
	})
	reservations, _, err := f.store.Reservations()
	for _, r := range reservations {
		if hours := l.hours(r.GetStartsAt(), r.GetEndsAt()); hours > 0 && !r.GetMaintenance() {
			l.row(r.GetUser(), r.GetNode()).ReservedHours += hours
		}
	}
	return slices.SortedFunc(maps.Values(l.rows), func(a, b *kilnv1.Usage) int {
		return cmp.Or(cmp.Compare(a.GetUser(), b.GetUser()), cmp.Compare(a.GetNode(), b.GetNode()))
	}), err
}

func (l usageSums) add(user, node string, usage store.Usage) {
	if usage.Attempts > 0 {
		row := l.row(user, node)
		row.Attempts += int32(usage.Attempts)
		row.JobHours += usage.Time.Hours()
		row.GpuHours += usage.GPUTime.Hours()
	}
}

// hours counts the part that lies in the period.
func (l usageSums) hours(start, end *timestamppb.Timestamp) float64 {
	from := start.AsTime()
	if from.Before(l.since) {
		from = l.since
	}
	return sooner(l.until, end.AsTime()).Sub(from).Hours()
}

func (l usageSums) row(user, node string) *kilnv1.Usage {
	key := [2]string{user, node}
	if l.rows[key] == nil {
		l.rows[key] = &kilnv1.Usage{User: user, Node: node}
	}
	return l.rows[key]
}
