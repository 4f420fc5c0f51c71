package intake

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/images"
	"github.com/kiln/kiln/server/internal/refusal"
	"github.com/kiln/kiln/server/internal/store"
)

// plan makes a build's records, and refuses it if the farm lacks the hardware.
func (in *Intake) plan(header *kilnv1.Build, source *kilnv1.Source, jobs []recipe.Job) (store.NewBuild, error) {
	header.State, header.RecipeName, header.CreatedAt = kilnv1.State_STATE_QUEUED, jobs[0].Spec.GetRecipeName(), timestamppb.Now()
	if repositories := source.GetRepositories(); len(repositories) > 0 && len(repositories[0].GetPath()) == 0 {
		top := repositories[0]
		header.Commit, header.Branch, header.Dirty = top.GetCommit(), strings.ToValidUTF8(string(top.GetBranch()), "?"), top.GetDirty()
		header.CommitSubject, header.CommittedAt = subjectOf(top.GetCommitObject()), DateOf(top.GetCommitObject())
	}
	planned := store.NewBuild{Header: header, Source: source, Specs: map[string]*kilnv1.JobSpec{}}
	if err := in.checkSizes(jobs); err != nil {
		return planned, err
	}
	keys := workspaceKeys{}
	for _, j := range jobs {
		record := newRecord(header.GetOwner(), j, keys)
		if j.Run != nil { // planRuns finds its nodes.
			record.Run, record.SeedWorkspace = j.Run, ""
		} else if lack := in.requireLackingSDKs(record, images.Additions{Spec: j.Spec, Source: blob.Digest(source.GetTree())}); lack != "" && !j.Optional {
			return planned, refusal.New(refusal.Unfit, "%s: %s", j.Name, lack)
		} else if lack = cmp.Or(lack, in.Queue.MissingHardware(record.GetRequirements())); lack != "" && j.Optional {
			record.State, record.Reason = kilnv1.State_STATE_SKIPPED, lack
		} else if lack != "" {
			return planned, refusal.New(refusal.Unfit, "%s: %s; see 'kiln node ls', and mark the target optional or leave it out with -t%s", j.Name, lack, in.emulationHint(record))
		}
		if record.GetState() == kilnv1.State_STATE_QUEUED {
			if _, err := in.Secrets.Values(header.GetOwner(), j.Spec.GetSecrets()); err != nil {
				return planned, err
			}
		}
		planned.Jobs, planned.Specs[j.Target] = append(planned.Jobs, record), j.Spec
	}
	return planned, checkSomeJobRuns(planned)
}

func newRecord(owner string, j recipe.Job, keys workspaceKeys) *kilnv1.Job {
	record := &kilnv1.Job{Name: j.Name, Target: j.Target, State: kilnv1.State_STATE_QUEUED, Optional: j.Optional, Clean: j.Spec.GetClean(), Timeout: j.Spec.GetTimeout(),
		Requirements: j.Requirements, StepNames: recipe.StepNames(j.Spec), Workspace: keys.seed(j), Image: j.Image}
	if !kilnv1.IsGuardOwner(owner) || len(j.Spec.GetSecrets()) > 0 { // Nobody may start from a workspace that has seen a secret.
		record.Workspace, record.SeedWorkspace = keys.own(owner, j), record.GetWorkspace()
	}
	if kilnv1.IsPullOwner(owner) { // It is a stranger's code.
		record.Requirements = proto.CloneOf(record.GetRequirements())
		record.Requirements.WholeSandbox = true
	}
	return record
}

// checkSizes bounds what is hashed and stored of a recipe, and what the farm handles of each job under its lock.
func (in *Intake) checkSizes(jobs []recipe.Job) error {
	const recipesPerBuild, largestRequirements, maxSteps = 16, 8 << 10, 256
	limit := recipesPerBuild * in.Limits.GetRecipeBytes()
	counted, settings := map[string]bool{}, int64(0)
	for _, j := range jobs {
		if !counted[j.Target] {
			counted[j.Target], settings = true, settings+int64(proto.Size(j.Spec))
		}
		switch {
		case settings > limit:
			return refusal.New(refusal.Invalid, "the targets' settings together are past the limit of %s; move long scripts into the tree", humanize.IBytes(uint64(limit)))
		case proto.Size(j.Requirements) > largestRequirements:
			return refusal.New(refusal.Invalid, "%s: its labels and SDKs are past the limit of %s; ask for fewer", j.Name, humanize.IBytes(largestRequirements))
		case len(j.Spec.GetSteps()) > maxSteps:
			return refusal.New(refusal.Invalid, "%s is past the limit of %d steps; join some of them", j.Name, maxSteps)
		}
	}
	return nil
}

func checkSomeJobRuns(planned store.NewBuild) error {
	if !slices.ContainsFunc(planned.Jobs, func(j *kilnv1.Job) bool { return j.GetState() == kilnv1.State_STATE_QUEUED }) {
		first := planned.Jobs[0]
		return refusal.New(refusal.Unfit, "every target would be skipped, which is no verdict; %s: %s; see 'kiln node ls'", first.GetName(), first.GetReason())
	}
	return nil
}

// subjectOf returns the first line of a commit object's message.
func subjectOf(commit []byte) string {
	const longest = 200
	_, message, _ := bytes.Cut(commit, []byte("\n\n"))
	subject, _, _ := bytes.Cut(message[:min(len(message), longest)], []byte("\n"))
	return string(bytes.TrimSpace(bytes.ToValidUTF8(subject, nil)))
}

var committer = regexp.MustCompile(`(?m)^committer .*> (\d{1,11}) [+-]\d+$`)

// DateOf returns the date of a commit object, or nil.
func DateOf(commit []byte) *timestamppb.Timestamp {
	match := committer.FindSubmatch(commit)
	if match == nil {
		return nil
	}
	seconds, _ := strconv.ParseInt(string(match[1]), 10, 64) // The pattern allows only digits that fit.
	return &timestamppb.Timestamp{Seconds: seconds}
}
