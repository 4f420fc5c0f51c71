package web

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type nodesPage struct {
	Nodes  []nodeRow
	Offers []*kilnv1.OfferStatus
	Images []describe.PlacedImage
}

type nodeRow struct {
	*kilnv1.Node
	// Reserved describes the reservation that is in force, and Upcoming the next one, if that begins within a day.
	Reserved, Upcoming string
	// Busy is the part of its slots' time that jobs have had in the last day, in percent.
	Busy float64
}

type nodePage struct {
	nodeRow
	Seen, Drained moment
	MayDrain      bool
	Jobs          []queueRow
	Findings      []findingCard
	// Usage is of the last week.
	Usage []*kilnv1.Usage
}

const oneDay = 24 * time.Hour

func serveNodes(v *visit) error {
	nodes, err := v.api.ListNodes(v.ctx, &kilnv1.ListNodesRequest{})
	if err != nil {
		return err
	}
	pools, err := v.api.ListPools(v.ctx, &kilnv1.ListPoolsRequest{})
	if err != nil {
		return err
	}
	images, err := v.api.ListImages(v.ctx, &kilnv1.ListImagesRequest{})
	if err != nil {
		return err
	}
	usage, err := usageByNode(v, oneDay)
	if err != nil {
		return err
	}
	upcoming, err := upcomingByNode(v)
	if err != nil {
		return err
	}
	body := nodesPage{each(nodes.GetNodes(), func(n *kilnv1.Node) nodeRow { return newNodeRow(v, n, upcoming, usage[n.GetName()]) }), pools.GetOffers(),
		describe.PlaceImages(images.GetImages(), nodes.GetNodes())}
	return v.show(page{Template: "nodes", Title: "Nodes", Section: "/nodes", Refresh: seldom, Body: body})
}

func usageByNode(v *visit, period time.Duration) (map[string][]*kilnv1.Usage, error) {
	reply, err := v.api.GetUsage(v.ctx, &kilnv1.GetUsageRequest{Since: timestamppb.New(v.now.Add(-period))})
	byNode := map[string][]*kilnv1.Usage{}
	for _, row := range reply.GetRows() {
		byNode[row.GetNode()] = append(byNode[row.GetNode()], row)
	}
	return byNode, err
}

func upcomingByNode(v *visit) (map[string]string, error) {
	reply, err := v.api.ListReservations(v.ctx, &kilnv1.ListReservationsRequest{})
	byNode := map[string]string{}
	for _, r := range slices.Backward(reply.GetReservations()) {
		if until := r.GetStartsAt().AsTime().Sub(v.now); until > 0 && until < oneDay {
			byNode[r.GetNode()] = describe.Reservation(r, v.now)
		}
	}
	return byNode, err
}

// IsAlsoDrained is true if the node's state hides that it is drained.
func (r nodeRow) IsAlsoDrained() bool {
	return r.GetDrain() != nil && r.GetState() != kilnv1.NodeState_NODE_STATE_DRAINED
}

func newNodeRow(v *visit, n *kilnv1.Node, upcoming map[string]string, lastDay []*kilnv1.Usage) nodeRow {
	row := nodeRow{Node: n, Upcoming: upcoming[n.GetName()]}
	if r := n.GetReservation(); r != nil {
		row.Reserved = describe.Reservation(r, v.now)
	}
	for _, u := range lastDay {
		row.Busy += 100 * u.GetJobHours() / oneDay.Hours() / float64(max(1, n.GetMachine().GetSlots()))
	}
	return row
}

func serveNode(v *visit) error {
	reply, err := v.api.GetNode(v.ctx, &kilnv1.GetNodeRequest{Name: v.pathText("name")})
	if err != nil {
		return err
	}
	queue, err := v.api.GetQueue(v.ctx, &kilnv1.GetQueueRequest{})
	if err != nil {
		return err
	}
	usage, err := usageByNode(v, 7*oneDay)
	if err != nil {
		return err
	}
	upcoming, err := upcomingByNode(v)
	if err != nil {
		return err
	}
	n := reply.GetNode()
	own := slices.DeleteFunc(queue.GetEntries(), func(e *kilnv1.QueueEntry) bool { return e.GetNode() != n.GetName() })
	body := nodePage{nodeRow: newNodeRow(v, n, upcoming, nil), Seen: v.ago(n.GetSeenAt()), Drained: v.ago(n.GetDrain().GetSince()), Jobs: rowsOf(v, own, newQueueRow),
		MayDrain: v.may(kilnv1.NodeService_DrainNode_FullMethodName), Usage: usage[n.GetName()],
		Findings: each(n.GetMachine().GetFindings(), func(f *kilnv1.Finding) findingCard { return findingCard{Finding: f} })}
	return v.show(page{Template: "node", Title: n.GetName(), Section: "/nodes", Refresh: seldom, Body: body})
}

func drainNode(v *visit) (outcome, error) {
	name := v.pathText("name")
	_, err := v.api.DrainNode(v.ctx, &kilnv1.DrainNodeRequest{Name: name, Reason: v.text("reason")})
	return outcome{nodePath(name), name + " is drained: it finishes its jobs, and takes no more."}, err
}

func resumeNode(v *visit) (outcome, error) {
	name := v.pathText("name")
	_, err := v.api.ResumeNode(v.ctx, &kilnv1.ResumeNodeRequest{Name: name})
	return outcome{nodePath(name), name + " is no longer drained."}, err
}
