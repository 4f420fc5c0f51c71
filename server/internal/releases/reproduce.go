package releases

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/prose"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/schedule"
)

// forSecondBuild sends each job to another node with the same tools as the first, or else to the same node again.
func forSecondBuild(jobs []recipe.Job, first *kilnv1.Build, nodes []*kilnv1.Node) []recipe.Job {
	// A pool's node may be gone before the job's turn comes.
	nodes = slices.DeleteFunc(nodes, func(n *kilnv1.Node) bool {
		return n.GetState() != kilnv1.NodeState_NODE_STATE_ONLINE || n.GetMachine().GetAllocation() != nil ||
			n.GetReservation() != nil && (n.GetReservation().GetUser() != first.GetOwner() || n.GetReservation().GetMaintenance())
	})
	for i, record := range passedJobs(first) {
		attempt, wanted := record.LastAttempt(), jobs[i].Requirements
		wanted.Arch, jobs[i].Optional = attempt.GetArch(), false
		if node := secondNode(schedule.NewNeed(wanted), attempt, nodes); node != "" {
			wanted.Node = node
		}
	}
	return jobs
}

func secondNode(need schedule.Need, first *kilnv1.Attempt, nodes []*kilnv1.Node) (name string) {
	var os string
	if i := slices.IndexFunc(nodes, func(n *kilnv1.Node) bool { return n.GetName() == first.GetNode() }); i >= 0 {
		name, os = first.GetNode(), nodes[i].GetMachine().GetOs()
	}
	for _, node := range nodes {
		machine := node.GetMachine()
		if node.GetName() != first.GetNode() && (os == "" || os == machine.GetOs()) && need.Fits(node.GetName(), machine) && hasSameTools(need, first.GetResult(), machine) {
			return node.GetName()
		}
	}
	return name
}

// hasSameTools reports whether a machine has the same SDKs and tools. With another compiler, a difference would say nothing about the project.
func hasSameTools(need schedule.Need, first *kilnv1.Result, machine *kilnv1.Machine) bool {
	same := func(a, b *kilnv1.Sdk) bool { return proto.Equal(a, b) }
	return slices.EqualFunc(first.GetSdks(), need.SDKs(machine), same) && !slices.ContainsFunc(first.GetToolchain(), func(tool *kilnv1.Tool) bool {
		return !slices.ContainsFunc(machine.GetTools(), func(t *kilnv1.Tool) bool { return t.GetName() == tool.GetName() && t.GetVersion() == tool.GetVersion() })
	})
}

// compare fails a release whose two builds installed different things.
func (d *driver) compare(ctx context.Context, o *outcome) error {
	var differing []string
	d.release.Reproductions = nil
	for i, job := range passedJobs(o.second) {
		first, second := passedJobs(o.main)[i].LastAttempt(), job.LastAttempt()
		changes, err := d.diffInstalled(first.GetResult(), second.GetResult())
		if err != nil {
			return err
		}
		const maxListed = 50
		reproduction := &kilnv1.Reproduction{Job: job.GetName(), FirstNode: first.GetNode(), SecondNode: second.GetNode(), DifferenceCount: int32(len(changes))}
		for _, change := range changes[:min(len(changes), maxListed)] {
			reproduction.Differences = append(reproduction.Differences, describeChange(d.Content.Blobs, change))
		}
		d.release.Reproductions = append(d.release.Reproductions, reproduction)
		if len(changes) > 0 {
			differing = append(differing, job.GetName())
		}
	}
	if len(differing) > 0 {
		return failed("two builds of the commit installed different files for %s", prose.FirstFew(differing, 5, ", "))
	}
	return context.Cause(ctx)
}

// diffInstalled compares what two jobs have installed, outside the prefix too, and what they publish. The zero digest stands for an empty tree.
func (d *driver) diffInstalled(first, second *kilnv1.Result) ([]tree.Change, error) {
	rootOf := func(digest []byte) blob.Digest {
		root, _ := blob.Parse(digest)
		return root
	}
	changes, err := d.trees.Diff(rootOf(first.GetInstalledTree()), rootOf(second.GetInstalledTree()))
	for _, dir := range []string{kilnv1.OutsidePrefix, kilnv1.PublishDir} {
		before, _, firstErr := d.dirAt(rootOf(first.GetArtifactTree()), dir)
		after, _, secondErr := d.dirAt(rootOf(second.GetArtifactTree()), dir)
		more, diffErr := d.trees.Diff(before, after)
		for _, change := range more {
			change.Path = tree.Join(dir, change.Path)
			changes = append(changes, change)
		}
		err = cmp.Or(err, firstErr, secondErr, diffErr)
	}
	return changes, err
}

func describeChange(blobs *blob.Store, change tree.Change) *kilnv1.FileDifference {
	const longestPath = 250
	path := change.Path[max(0, len(change.Path)-longestPath):]
	difference := &kilnv1.FileDifference{Path: text(path)}
	switch first, second := change.Old, change.New; {
	case second.Kind == 0:
		difference.How = "only in the first build"
	case first.Kind == 0:
		difference.How = "only in the second build"
	case first.Kind == tree.Symlink && second.Kind == tree.Symlink:
		difference.How = "links elsewhere"
	case !first.Kind.IsFile() || !second.Kind.IsFile():
		difference.How = "is of another type"
	case first.Digest == second.Digest:
		difference.How = "is executable in only one build"
	default:
		difference.How, difference.Sections = "differs", differingSections(blobs.Path(first.Digest), blobs.Path(second.Digest))
	}
	return difference
}
