package job

import (
	"io"
	"sync"
	"time"

	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/testrun"
)

// liveTests publishes the results of a round's tests as they end.
type liveTests struct {
	log     *joblog.Log
	stop    chan struct{}
	polling sync.WaitGroup
}

// follow returns a writer for the round's output. If the round's process starts again, follow is called again.
func (l *liveTests) follow(round *testrun.Round) io.Writer {
	const interval = 250 * time.Millisecond
	l.end()
	live, stop := testrun.NewLive(round), make(chan struct{})
	l.stop = stop
	l.polling.Go(func() {
		var tally testrun.Tally
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				l.log.AddTests(tally.Preview(live.Take()))
			case <-stop:
				return
			}
		}
	})
	return live
}

func (l *liveTests) end() {
	if l.stop != nil {
		close(l.stop)
		l.stop = nil
	}
	l.polling.Wait()
}
