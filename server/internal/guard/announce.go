package guard

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/forge"
)

// announceLoop announces changes in order, so that "fixed" never overtakes a "broke" that is still being bisected.
func (g *guard) announceLoop() {
	for g.life.Err() == nil {
		changed, changes := g.changed.Next(), g.current().GetChanges()
		if len(changes) == 0 {
			g.await(changed, time.Hour)
			continue
		}
		change := changes[0]
		var blames []blame
		for _, job := range change.GetJobs() { // The same message may have another cause in each.
			blames = append(blames, g.blame(change, job))
		}
		if g.updateUntilSaved(func(d *draft) { d.announce(blames) }) {
			g.log.Info("a guarded ref has changed", zap.String("ref", titleOf(change)), zap.String("event", eventOf(change)),
				zap.Strings("jobs", change.GetJobs()), zap.Uint64("build", change.GetBuildId()), zap.String("culprit", blames[0].culprit))
		}
	}
}

func titleOf(change *kilnv1.GuardChange) string {
	return (&kilnv1.GuardRef{Kind: change.GetRefKind(), Name: change.GetRefName()}).Title()
}

func eventOf(change *kilnv1.GuardChange) string {
	if change.GetFixed() {
		return "fixed"
	}
	return "broke"
}

// announce removes the oldest change from the record. It sends one notification for the jobs that have the same blame.
func (d *draft) announce(blames []blame) {
	change := d.GetChanges()[0]
	d.Changes = d.GetChanges()[1:]
	jobsByWords := map[string][]string{}
	for i, job := range change.GetJobs() {
		d.noteBlame(change, job, blames[i])
		jobsByWords[blames[i].words] = append(jobsByWords[blames[i].words], job)
	}
	for i, job := range change.GetJobs() {
		if jobs := jobsByWords[blames[i].words]; jobs[0] == job {
			part := proto.CloneOf(change)
			part.Jobs = jobs
			d.notify(d.notification(part, blames[i]))
		}
	}
}

func (d *draft) noteBlame(change *kilnv1.GuardChange, job string, found blame) {
	ref := d.GetRefs()[titleOf(change)]
	if health := ref.GetHealth()[job]; health.GetBrokeIn() == change.GetBuildId() && health.GetBlame() == "" {
		health.Culprit, health.CulpritDetails, health.Blame = found.culprit, found.details, found.words
	}
	if ref != nil && found.culprit != "" && found.culprit != change.GetCommit() && found.details.GetGuard() == "" {
		d.post(ref, &kilnv1.CommitStatus{Commit: found.culprit, Name: job, State: kilnv1.State_STATE_FAILED,
			Description: "First commit with: " + change.GetCause(), Url: d.link(change.GetBuildId())})
	}
}

func (d *draft) notify(n *kilnv1.Notification) {
	if url := d.GetSecrets().GetNotifyUrl(); url != "" {
		d.deliveries = append(d.deliveries, &kilnv1.Delivery{Guard: d.GetGuard().GetName(), Secret: url, QueuedAt: timestamppb.Now(),
			Key: fmt.Sprintf("the notification %.8s of build %d", rand.Text(), n.GetBuild()), Content: &kilnv1.Delivery_Notification{Notification: n}})
	}
}

func (d *draft) notification(change *kilnv1.GuardChange, found blame) *kilnv1.Notification {
	const maxJobs = 8
	n := &kilnv1.Notification{Event: eventOf(change), Guard: d.GetGuard().GetName(), Ref: titleOf(change), Jobs: change.GetJobs(),
		Commit: change.GetCommit(), Build: change.GetBuildId(), Url: d.link(change.GetBuildId()), Cause: change.GetCause(), Culprit: found.culprit,
		CulpritGuard: found.details.GetGuard()}
	build, verb := fmt.Sprint("build ", n.GetBuild()), map[bool]string{false: "broke", true: "is fixed"}[change.GetFixed()]
	if n.GetUrl() != "" {
		build = "<" + n.GetUrl() + "|" + build + ">"
	}
	lines := []string{fmt.Sprintf("%s: %s %s %s for %s, at %.12s (%s).", forge.SlackText(n.GetGuard()), change.GetRefKind().Word(),
		forge.SlackCode(change.GetRefName()), verb, forge.SlackText(prose.FirstFew(n.GetJobs(), maxJobs, ", ")), n.GetCommit(), build)}
	if n.GetCause() != "" {
		lines = append(lines, forge.SlackCode(n.GetCause()))
	}
	if found.words != "" {
		lines = append(lines, forge.SlackText(found.words))
	}
	n.Text = strings.Join(lines, "\n")
	return n
}
