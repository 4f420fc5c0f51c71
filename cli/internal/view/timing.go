package view

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// timeRows says where a job's time went.
func timeRows(out *term.Stream, b *kilnv1.Build, j *kilnv1.Job, now time.Time) [][]string {
	spans := describe.Spans(b, j, now)
	return Each(spans, func(s describe.Span) []string {
		var took, percent, chart string
		if s.Timed {
			share := s.Took.Seconds() / max(describe.Total(spans), 1).Seconds()
			took, percent, chart = fmt.Sprintf("%5s", prose.Duration(s.Took)), fmt.Sprintf("%3.0f%%", 100*share), out.Paint(term.Cyan, bar(share))
		}
		if s.Step == nil {
			return []string{out.Paint(term.Faint, s.Name), "", took, percent, chart, ""}
		}
		return []string{s.Name, state(out, s.Step.GetState()), took, percent, chart, out.Paint(term.Faint, s.Step.GetReason())}
	})
}

// bar draws a share in halves of a cell.
func bar(share float64) string {
	const cells = 12
	halves := int(math.Round(2 * cells * share))
	return strings.Repeat("━", halves/2) + strings.Repeat("╸", halves%2)
}
