package follow

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/cli/internal/client"
	"github.com/kiln/kiln/cli/internal/term"
)

// UploadMeter draws a bar for an upload that takes long enough to be seen.
type UploadMeter struct {
	region term.Region
	drawn  time.Time
	total  int64
}

// NewUploadMeter returns a meter that draws on status.
func NewUploadMeter(status *term.Stream) *UploadMeter {
	return &UploadMeter{region: term.Region{Stream: status}, drawn: time.Now()}
}

// Clear removes the bar.
func (m *UploadMeter) Clear() { m.region.Draw() }

// Sent returns the bytes of all uploads that have ended.
func (m *UploadMeter) Sent() int64 { return m.total }

// Update shows how far an upload has come.
func (m *UploadMeter) Update(upload client.Upload) {
	const width, frameTime = 24, 80 * time.Millisecond
	if upload.Sent == upload.Total {
		m.total += upload.Total
	}
	if !m.region.Stream.Live || time.Since(m.drawn) < frameTime {
		return
	}
	m.drawn = time.Now()
	done := int(min(width, width*upload.Sent/max(1, upload.Total)))
	m.region.Draw(fmt.Sprintf("Sending %s%s %s of %s", m.region.Stream.Paint(term.Cyan, strings.Repeat("█", done)), strings.Repeat("░", width-done),
		humanize.IBytes(uint64(upload.Sent)), humanize.IBytes(uint64(upload.Total))))
}
