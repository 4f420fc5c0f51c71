package chaos

import (
	"bytes"
	"fmt"
	"regexp"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ownLines are what kiln writes around a step's output.
var ownLines = regexp.MustCompile(`^(\n?kiln: [^\n]*\n)*$`)

// marksOfRun are kiln's own lines in a run's log, and the nodes' names.
var marksOfRun = regexp.MustCompile(`(?m)^(\[\w+\] )?kiln: .*\n|^\[\w+\] `)

func (t *trial) checkLog(job *kilnv1.Job, s jobScript) {
	result, logs := job.LastAttempt().GetResult(), t.build.logs[job.GetName()]
	if result.GetState() != passed && result.GetState() != failed {
		return
	}
	log, step := logs[len(logs)-1], result.GetSteps()[0]
	start, end := step.GetLogStart(), step.GetLogEnd()
	switch size := int64(len(log)); {
	case size != result.GetLogSize() || end > size:
		t.objectf("the log of %s has %d bytes, and its result says %d", s.name, size, result.GetLogSize())
	case s.isRun:
		if printed := marksOfRun.ReplaceAll(log, nil); !bytes.Equal(printed, s.text()) {
			t.objectf("the log of the run is not what its nodes printed: %s", difference(printed, s.text()))
		}
	case !bytes.Equal(log[start:end], s.text()):
		t.objectf("the log of %s is not what its step printed: %s", s.name, difference(log[start:end], s.text()))
	case !ownLines.Match(log[:start]) || !ownLines.Match(log[end:]):
		t.objectf("the log of %s has more than its step printed: %.80q before, %.80q after", s.name, log[:start], log[end:])
	}
}

// checkCopies holds followers to the stored logs, which checkLog holds to the steps.
func (t *trial) checkCopies() {
	for _, c := range t.account.copies {
		logs := t.build.logs[c.job]
		if int(c.attempt) > len(logs) {
			t.objectf("%s followed attempt %d of %s, which the store lacks", c.observer, c.attempt, c.job)
			continue
		} else if c.attempt > 0 {
			logs = logs[c.attempt-1 : c.attempt]
		}
		if !isReplay(c.data, logs) {
			t.objectf("%s did not receive the log of %s: %s", c.observer, c.job, difference(c.data, bytes.Join(logs, nil)))
		}
	}
}

// isReplay reports whether data is whole logs in their order. A follower may miss any attempt but the last.
func isReplay(data []byte, logs [][]byte) bool {
	if len(logs) <= 1 {
		return bytes.Equal(data, bytes.Join(logs, nil))
	}
	rest, followed := bytes.CutPrefix(data, logs[0])
	return followed && isReplay(rest, logs[1:]) || isReplay(data, logs[1:])
}

func difference(got, want []byte) string {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Sprintf("%d bytes for %d, and at byte %d %.40q for %.40q", len(got), len(want), at, got[at:], want[at:])
}
