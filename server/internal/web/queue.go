package web

import (
	"slices"

	"github.com/kiln/kiln/internal/text/describe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type queuePage struct {
	Running, Queued []queueRow
	// Counts may be above the rows that are listed.
	Counts *kilnv1.GetQueueResponse
	Plots  []plot
}

type queueRow struct {
	*kilnv1.QueueEntry
	For, Left, Ahead string
}

func serveQueue(v *visit) error {
	const plotted = 60
	queue, err := v.api.GetQueue(v.ctx, &kilnv1.GetQueueRequest{})
	if err != nil {
		return err
	}
	recent, err := v.api.ListBuilds(v.ctx, &kilnv1.ListBuildsRequest{PageSize: plotted})
	if err != nil {
		return err
	}
	slices.Reverse(recent.GetBuilds())
	body := queuePage{Counts: queue, Plots: plotsOf(recent.GetBuilds(), "", v.now)}
	for _, entry := range queue.GetEntries() {
		if entry.GetState() == kilnv1.State_STATE_RUNNING {
			body.Running = append(body.Running, newQueueRow(v, entry))
		} else {
			body.Queued = append(body.Queued, newQueueRow(v, entry))
		}
	}
	return v.show(page{Template: "queue", Title: "Queue", Section: "/queue", Refresh: often, Body: body})
}

func newQueueRow(v *visit, e *kilnv1.QueueEntry) queueRow {
	due := e.GetOutlook().GetStartsAt()
	if e.GetState() == kilnv1.State_STATE_RUNNING {
		due = e.GetEndsAt()
	}
	return queueRow{e, prose.WholeSeconds(describe.Between(e.GetSince(), nil, v.now)), describe.RoughlyUntil(due, v.now), describe.WhoIsAhead(e.GetOutlook())}
}
