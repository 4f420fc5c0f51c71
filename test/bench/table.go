//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// row is one line of the table. A row that is compared with a fixed limit has no peer and no ratio.
type row struct {
	work, kiln, peer, ratio, target string
	holds                           bool
}

// A quantity is what a row compares.
type quantity interface {
	time.Duration | byteCount
}

type byteCount int64

func format[Q quantity](q Q) string {
	d, isTime := any(q).(time.Duration)
	switch {
	case !isTime:
		return humanize.IBytesN(uint64(q), 3)
	case d < 100*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// atMost is a row in which kiln may take factor times what its peer does.
func atMost[Q quantity](work string, kiln Q, peerName string, peer Q, factor float64) row {
	ratio := float64(kiln) / float64(peer)
	return row{work, format(kiln), peerName + ": " + format(peer), fmt.Sprintf("%.2f x", ratio), fmt.Sprintf("at most %g x", factor), ratio <= factor}
}

// atMostPlus is like atMost, but allows some more time.
func atMostPlus(work string, kiln time.Duration, peerName string, peer time.Duration, factor float64, plus time.Duration) row {
	r := atMost(work, kiln, peerName, peer, factor)
	r.target, r.holds = fmt.Sprintf("%s, plus %d ms", r.target, plus.Milliseconds()), float64(kiln-plus) <= factor*float64(peer)
	return r
}

// faster is a row in which kiln must be factor times as fast as its peer.
func faster(work string, kiln time.Duration, peerName string, peer time.Duration, factor float64) row {
	ratio := float64(peer) / float64(kiln)
	return row{work, format(kiln), peerName + ": " + format(peer), fmt.Sprintf("%.1f x faster", ratio), fmt.Sprintf("%g x faster", factor), ratio >= factor}
}

// reported is a row that has no target.
func reported(work string, kiln time.Duration, peerName string, peer time.Duration) row {
	r := atMost(work, kiln, peerName, peer, 0)
	r.target = ""
	return r
}

// under is a row with a bound in place of a peer.
func under[Q quantity](work string, kiln, bound Q) row {
	return row{work: work, kiln: format(kiln), target: "under " + format(bound), holds: kiln < bound}
}

func (r row) String() string {
	verdict := ""
	if r.holds {
		verdict = "holds"
	} else if r.target != "" {
		verdict = "short"
	}
	return "| " + strings.Join([]string{r.work, r.kiln, r.peer, r.ratio, r.target, verdict}, " | ") + " |"
}

// table collects the results. It also shows each on stderr, since a whole run is long.
type table struct {
	shows func(work string) bool
	rows  []row
	notes []string
}

// add records a row, unless it was measured only as a step towards another.
func (t *table) add(r row) {
	if t.shows(r.work) {
		t.rows = append(t.rows, r)
		fmt.Fprintln(os.Stderr, r)
	}
}

// notef adds a remark on a row, to go below the table.
func (t *table) notef(work, format string, args ...any) {
	if t.shows(work) {
		t.notes = append(t.notes, "- "+work+": "+fmt.Sprintf(format, args...))
	}
}

func (t *table) print(w io.Writer) {
	lines := []string{"", "| Work | kiln | Peer | Ratio | Target | |", "| --- | --- | --- | --- | --- | --- |"}
	for _, r := range t.rows {
		lines = append(lines, r.String())
	}
	if len(t.notes) > 0 {
		lines = append(append(lines, ""), t.notes...)
	}
	_, _ = io.WriteString(w, strings.Join(lines, "\n")+"\n\n")
}
