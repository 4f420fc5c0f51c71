package view

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/cli/internal/term"
	"github.com/kiln/kiln/internal/text/describe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Offer is a kind of node that a pool can get, in JSON.
type Offer struct {
	Pool        string            `json:"pool"`
	Name        string            `json:"name"`
	State       string            `json:"state"`
	Reason      string            `json:"reason,omitempty"`
	Arch        string            `json:"arch"`
	GPUs        int               `json:"gpus"`
	SDKs        []Package         `json:"sdks"`
	Labels      map[string]string `json:"labels,omitempty"`
	Max         int32             `json:"max"`
	Allocations []ClusterJob      `json:"allocations"`
}

// ClusterJob is an allocation, in JSON.
type ClusterJob struct {
	ID     string `json:"id"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
}

// OfOffer converts an offer.
func OfOffer(s *kilnv1.OfferStatus) Offer {
	m := s.GetOffer().GetMachine()
	offer := Offer{Pool: s.GetPool(), Name: s.GetOffer().GetName(), State: "offline", Reason: s.GetTrouble(),
		Arch: m.GetArch(), GPUs: len(m.GetGpus()), SDKs: Each(m.GetSdks(), ofPackage), Labels: m.GetLabels(),
		Max: s.GetOffer().GetMaxAllocations(), Allocations: Each(s.GetJobs(), ofClusterJob)}
	if s.GetOnline() {
		offer.State = "online"
	}
	return offer
}

func ofClusterJob(job *kilnv1.ClusterJob) ClusterJob {
	if job.GetPending() {
		return ClusterJob{job.GetId(), "pending", job.GetReason()}
	}
	return ClusterJob{ID: job.GetId(), State: "running"}
}

// Offers writes a row for each offer, and then what holds any of them back.
func Offers(out *term.Stream, offers []*kilnv1.OfferStatus) {
	out.Table([]string{"POOL", "OFFER", "STATE", "ARCH", "GPUS", "SDKS", "LABELS", "RUNNING", "PENDING", "MAX"}, Each(offers, func(s *kilnv1.OfferStatus) []string {
		o, m, inState := OfOffer(s), s.GetOffer().GetMachine(), map[string]int{}
		for _, job := range o.Allocations {
			inState[job.State]++
		}
		return []string{o.Pool, o.Name, o.State, o.Arch, fmt.Sprint(o.GPUs), strings.Join(Each(m.GetSdks(), describe.NameAndVersion), ", "), describe.Labels(m),
			fmt.Sprint(inState["running"]), fmt.Sprint(inState["pending"]), fmt.Sprint(o.Max)}
	}))
	for _, s := range offers {
		if s.GetTrouble() != "" {
			out.Linef("%s/%s: %s", s.GetPool(), s.GetOffer().GetName(), term.OneLine(s.GetTrouble(), false))
		}
	}
}
