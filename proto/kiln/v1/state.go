package kilnv1

import "slices"

// Ended reports whether the state is one that never changes again.
func (s State) Ended() bool {
	return s != State_STATE_UNSPECIFIED && s != State_STATE_QUEUED && s != State_STATE_RUNNING
}

// LastAttempt returns the attempt that holds the job's result, or nil before the first.
func (j *Job) LastAttempt() *Attempt {
	attempts := j.GetAttempts()
	if len(attempts) == 0 {
		return nil
	}
	return attempts[len(attempts)-1]
}

// Published reports whether the release has its files, and so never changes again.
func (r *Release) Published() bool { return r.GetState() == State_STATE_PASSED }

// OwnBuilds returns the ids of the builds that have been queued for the release, in the order in which it waits for them.
func (r *Release) OwnBuilds() (ids []uint64) {
	for _, id := range []uint64{r.GetBuildId(), r.GetDistBuildId(), r.GetProofBuildId(), r.GetSecondBuildId()} {
		if id != 0 {
			ids = append(ids, id)
		}
	}
	for _, proof := range r.GetPackageProofs() {
		if proof.GetBuildId() != 0 {
			ids = append(ids, proof.GetBuildId())
		}
	}
	slices.Sort(ids) // So the list only grows at its end.
	return ids
}

// Nodes counts the nodes that a run takes.
func (r *Run) Nodes() (count int) {
	for _, group := range r.GetGroups() {
		count += int(group.GetNodes())
	}
	return count
}

// AllNodes returns the nodes of a run's attempt, or else the attempt's one node in the same form.
func (a *Attempt) AllNodes() []*RunNode {
	if a == nil || len(a.GetNodes()) > 0 {
		return a.GetNodes()
	}
	return []*RunNode{{Name: a.GetNode(), Arch: a.GetArch(), AgentInstance: a.GetAgentInstance(), Devices: a.GetDevices(), Pool: a.GetPool()}}
}

// On returns the attempt's part on a node, and its index. It returns nil and -1 if the attempt has none there.
func (a *Attempt) On(node string) (*RunNode, int) {
	for i, part := range a.AllNodes() {
		if part.GetName() == node {
			return part, i
		}
	}
	return nil, -1
}

// GroupOfNode returns the group of a node, given its index among the nodes of an attempt.
func (r *Run) GroupOfNode(index int) *RunGroup {
	for _, group := range r.GetGroups() {
		if index -= int(group.GetNodes()); index < 0 {
			return group
		}
	}
	return nil
}

// NodeNames returns the names of the attempt's nodes.
func (a *Attempt) NodeNames() (names []string) {
	for _, part := range a.AllNodes() {
		names = append(names, part.GetName())
	}
	return names
}

// HasSecrets reports whether a job, or one that a run tests, gets secrets.
func (j *Job) HasSecrets() bool {
	needsThem := func(r *Requirements) bool { return slices.Contains(r.GetCapabilities(), CapSecrets) }
	return needsThem(j.GetRequirements()) || slices.ContainsFunc(j.GetRun().GetGroups(), func(g *RunGroup) bool { return needsThem(g.GetRequirements()) })
}
