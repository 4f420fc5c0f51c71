package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// DefaultTarget is the one target of a recipe that has no targets.
const DefaultTarget = "default"

const maxUses = 32

// Use is what another recipe installs, for a job to have as an SDK.
type Use struct {
	Name string
	// From is a working tree's path, a build's id, a recipe's name, or GUARD@REF.
	From string
}

// IsPath reports whether the use is of a working tree.
func (u Use) IsPath() bool {
	start, _, _ := strings.Cut(u.From, "@") // A branch's name may have a slash too.
	return strings.Contains(start, "/") || strings.HasPrefix(start, ".")
}

// Guard returns the guard or the recipe that the use names, and the branch or tag, if it names one. A path stands for its last part.
func (u Use) Guard() (name, ref string) {
	if u.IsPath() {
		return path.Base(u.From), ""
	}
	name, ref, _ = strings.Cut(u.From, "@")
	return name, ref
}

// Build returns the id of the one build that the use names, or 0.
func (u Use) Build() uint64 {
	id, _ := strconv.ParseUint(u.From, 10, 63)
	return id
}

func (u Use) check() error {
	if err := CheckName(u.Name); err != nil || u.IsPath() {
		return err
	} else if name, _ := u.Guard(); CheckName(name) != nil || strings.HasSuffix(u.From, "@") {
		return fmt.Errorf("%s: %.120q is not a path like ../%[1]s, a recipe's name, a guard's branch like %[1]s@main, or a build's id", u.Name, u.From)
	}
	return nil
}

// readUses also reads `uses: [ucx, ../ucc]`, where each is named after its last word.
func (s *settings) readUses(p pair) error {
	pairs, err := usePairs(p)
	for _, entry := range pairs {
		from, err := scalar(entry)
		if err != nil {
			return err
		}
		use := Use{strings.ToLower(entry.key.Value), cmp.Or(strings.TrimSpace(from), entry.key.Value)}
		if err := use.check(); err != nil {
			return at(entry.key, "uses: %v", err)
		}
		s.uses[use.Name] = use
	}
	return err
}

func usePairs(p pair) ([]pair, error) {
	if p.value.Kind == yaml.MappingNode {
		return mapping(p.value, "uses")
	}
	nodes, err := items(p)
	var pairs []pair
	for _, node := range nodes {
		name, _ := Use{From: node.Value}.Guard()
		pairs = append(pairs, pair{textNode(name, node.Line), node})
	}
	return pairs, err
}

// Uses reports whether any target has a use of that name.
func (r *Recipe) Uses(name string) bool { return r.used[name] }

// usesOf applies the command line's uses to a target's. A use that the recipe does not name is added to every target.
func (e *expansion) usesOf(s *settings) ([]Use, error) {
	for name, from := range e.overrides.GetUses() {
		use := Use{strings.ToLower(name), from}
		if err := use.check(); err != nil {
			return nil, &Error{Cause: "--use: " + err.Error()}
		} else if _, has := s.uses[use.Name]; has || !e.recipe.Uses(use.Name) {
			s.uses[use.Name] = use
		}
	}
	if len(s.uses) > maxUses {
		return nil, &Error{File: e.recipe.file, Cause: fmt.Sprintf("a target is past the limit of %d uses", maxUses)}
	}
	for name := range s.uses {
		if _, has := s.sdks[name]; has {
			return nil, &Error{File: e.recipe.file, Cause: name + " is under both sdks and uses, and a job has one " + HomeVariable(name) + "; keep one"}
		}
	}
	return slices.SortedFunc(maps.Values(s.uses), func(a, b Use) int { return cmp.Compare(a.Name, b.Name) }), nil
}

// Counterpart returns the index of the job, among those of a used build, that is for the same target as job; or -1.
// A recipe with no targets serves them all.
func Counterpart(job Job, used []Job) int {
	target := job.Target
	if !slices.ContainsFunc(used, func(other Job) bool { return other.Target == target }) {
		target = DefaultTarget
	}
	best, bestLikeness := -1, -1
	for i, other := range used {
		if likeness := likeness(job, other); other.Target == target && !differ(job, other) && likeness > bestLikeness {
			best, bestLikeness = i, likeness
		}
	}
	return best
}

// likeness ranks the jobs that could serve another: the same image counts for more than the same name.
func likeness(a, b Job) (points int) {
	if SameImage(a, b) {
		points += 2
	}
	if a.Name == b.Name {
		points++
	}
	return points
}

// differ reports whether two jobs are for other architectures, or for other entries of a list that both have.
func differ(a, b Job) bool {
	theirs := entriesOf(b)
	for axis, entry := range entriesOf(a) {
		if other, has := theirs[axis]; has && other != entry {
			return true
		}
	}
	return false
}

func entriesOf(job Job) map[string]string {
	r, entries := job.Requirements, map[string]string{}
	if r.GetArch() != "" {
		entries["arch"] = r.GetArch()
	}
	listed := func(entry string) bool { return entry != "" && strings.Contains(job.Name[len(job.Target):], "+"+entry) }
	if listed(r.GetOs()) {
		entries["os"] = r.GetOs()
	}
	if image := cmp.Or(job.Image.GetReference(), NoImage); listed(shortImageLabel(image)) || listed(longImageLabel(image)) {
		entries["image"] = imageEntry(job)
	}
	if c := r.GetCompiler(); listed(c.GetName()) {
		entries["compiler"] = c.GetName() + c.GetVersion()
	}
	for _, sdk := range r.GetSdks() {
		if listed(sdk.GetName() + "-") {
			entries["sdk "+sdk.GetName()] = sdk.GetVersion()
		}
	}
	return entries
}

// JobOf converts a stored job for Counterpart. A job that has passed gets the architecture that it ran on.
func JobOf(record *kilnv1.Job) Job {
	r := record.GetRequirements()
	wanted := &kilnv1.Requirements{Arch: r.GetArch(), Os: r.GetOs(), Compiler: r.GetCompiler(), Sdks: r.GetSdks()}
	if record.GetState() == kilnv1.State_STATE_PASSED {
		wanted.Arch = record.LastAttempt().GetArch()
	}
	return Job{Name: record.GetName(), Target: record.GetTarget(), Requirements: wanted, Image: record.GetImage()}
}
