package job

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// stopwatch adds up the time spent on one thing.
type stopwatch struct{ total time.Duration }

func (s *stopwatch) start() (stop func()) {
	began := time.Now()
	return func() { s.total += time.Since(began) }
}

// overhead is an attempt's time outside its steps.
type overhead struct{ sync, reuse stopwatch }

func (o *overhead) record() *kilnv1.Overhead {
	return &kilnv1.Overhead{Sync: durationpb.New(o.sync.total), Reuse: durationpb.New(o.reuse.total)}
}
