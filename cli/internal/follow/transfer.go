package follow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/term"
)

// TransferMeter draws a bar for an upload or a pull that takes long enough to be seen.
type TransferMeter struct {
	region term.Region
	drawn  time.Time
	total  int64
	// announced has the images whose pull has been told of.
	announced []string
}

// NewTransferMeter returns a meter that draws on status.
func NewTransferMeter(status *term.Stream) *TransferMeter {
	return &TransferMeter{region: term.Region{Stream: status}, drawn: time.Now()}
}

// Clear removes the bar.
func (m *TransferMeter) Clear() { m.region.Draw() }

// Sent returns the bytes of all uploads that have ended.
func (m *TransferMeter) Sent() int64 { return m.total }

// Update shows how far a transfer has come.
func (m *TransferMeter) Update(transfer client.Transfer) {
	const width, frameTime = 24, 80 * time.Millisecond
	verb := "Sending"
	if transfer.Pulling != nil {
		verb = "Pulling"
		m.announce(transfer.Pulling)
	} else if transfer.Done == transfer.Total {
		m.total += transfer.Total
	}
	if !m.region.Stream.Live || time.Since(m.drawn) < frameTime {
		return
	}
	m.drawn = time.Now()
	done := int(min(width, width*transfer.Done/max(1, transfer.Total)))
	m.region.Draw(fmt.Sprintf("%s %s%s %s of %s", verb, m.region.Stream.Paint(term.Cyan, strings.Repeat("█", done)), strings.Repeat("░", width-done),
		humanize.IBytes(uint64(transfer.Done)), humanize.IBytes(uint64(transfer.Total))))
}

func (m *TransferMeter) announce(images []string) {
	for _, image := range images {
		if !slices.Contains(m.announced, image) {
			m.Clear()
			m.region.Stream.Linef("The coordinator is pulling %s.", image)
			m.announced = append(m.announced, image)
		}
	}
}
