package farm

import (
	"time"

	"github.com/kiln/kiln/server/internal/metrics"
	"github.com/kiln/kiln/server/internal/store"
)

// ActiveJobs returns the jobs that are queued or running, in no order.
func (f *Farm) ActiveJobs() (jobs []metrics.Job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, b := range f.builds {
		for _, j := range b.jobs {
			if !j.record.GetState().Ended() {
				jobs = append(jobs, metrics.Job{Build: b.header, Record: j.record})
			}
		}
	}
	return jobs
}

// save writes a commit to the store, and measures how long that takes unless the commit is empty.
func (f *Farm) save(changes store.Changes) error {
	start := time.Now()
	err := f.store.Save(changes)
	if !changes.IsEmpty() {
		f.Counted.Committed(time.Since(start), err)
	}
	return err
}
