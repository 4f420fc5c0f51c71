// Package compare says how two jobs differ: in what went in, in what configure and the compiler said, and in what was installed.
// Its types are the shapes of 'kiln diff --json'. Fields may be added, and none may change.
package compare

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Side is a job that has ended.
type Side struct {
	// Label names it for the user.
	Label string
	Build *kilnv1.Build
	Job   *kilnv1.Job
	Kept  *kilnv1.GetJobRecordResponse
	// Fetch puts installed files into the comparison's store, or with no paths, all installed directories.
	Fetch func(paths []string) error
}

func (s Side) result() *kilnv1.Result { return s.Job.LastAttempt().GetResult() }

// Pair is how job B differs from job A.
type Pair struct {
	A         Job       `json:"a"`
	B         Job       `json:"b"`
	ABI       ABI       `json:"abi"`
	Libraries []Library `json:"libraries"`
	Findings  []Change  `json:"findings"`
	Recipe    []Change  `json:"recipe"`
	Toolchain []Change  `json:"toolchain"`
	SDKs      []Change  `json:"sdks"`
	Defines   []Change  `json:"defines"`
	Warnings  []Change  `json:"warnings"`
	Files     []Change  `json:"files"`
	Missing   []Gap     `json:"missing"`
}

// Job says what became of a side.
type Job struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	Node   string `json:"node"`
	Arch   string `json:"arch"`
}

// Gap is a part that could not be compared, or not all of it. Part is its key in a Pair's JSON.
type Gap struct {
	Part   string `json:"part"`
	Reason string `json:"reason"`
}

// Kind is what has happened to a thing on the way from A to B.
type Kind string

// The kinds of change.
const (
	Removed Kind = "removed"
	Added   Kind = "added"
	Changed Kind = "changed"
)

// Change is one named thing that differs, with its value on each side.
type Change struct {
	Name string `json:"name"`
	Kind Kind   `json:"change"`
	A    string `json:"a,omitempty"`
	B    string `json:"b,omitempty"`
	// Breaks is true for what breaks the ABI.
	Breaks bool `json:"breaks,omitempty"`
}

// Jobs compares two jobs. It has them fetch into blobs no more than their directories and the shared libraries that differ.
func Jobs(a, b Side, blobs *blob.Store) (*Pair, error) {
	p := &Pair{A: jobOf(a), B: jobOf(b), Libraries: []Library{}, Files: []Change{}, Missing: []Gap{}}
	p.Recipe = p.recipes(a, b)
	p.Findings = p.part("findings", a, b, findings)
	p.Toolchain = p.part("toolchain", a, b, toolchain)
	p.SDKs = p.part("sdks", a, b, sdks)
	p.Defines = p.part("defines", a, b, defines)
	p.Warnings = p.warnings(a, b)
	return p, p.compareInstalled(a, b, blobs)
}

func jobOf(s Side) Job {
	return Job{s.Job.GetName(), s.Job.GetState().Word(), s.Job.GetReason(), s.Job.LastAttempt().GetNode(), s.Job.LastAttempt().GetArch()}
}

func (p *Pair) miss(part, reason string) { p.Missing = append(p.Missing, Gap{part, reason}) }

// values are the things of one part, by name.
type values map[string]string

func setOf(names []string) values {
	set := values{}
	for _, name := range names {
		set[name] = ""
	}
	return set
}

func changes(a, b values) []Change {
	list := []Change{}
	for name, before := range a {
		if after, kept := b[name]; !kept {
			list = append(list, Change{Name: name, Kind: Removed, A: before})
		} else if after != before {
			list = append(list, Change{Name: name, Kind: Changed, A: before, B: after})
		}
	}
	for name, after := range b {
		if _, known := a[name]; !known {
			list = append(list, Change{Name: name, Kind: Added, B: after})
		}
	}
	return sorted(list)
}

// sorted puts first what a short list must not leave out.
func sorted(list []Change) []Change {
	rank := func(c Change) int {
		if c.Breaks {
			return -1
		}
		return slices.Index([]Kind{Removed, Added, Changed}, c.Kind)
	}
	slices.SortFunc(list, func(x, y Change) int { return cmp.Or(rank(x)-rank(y), cmp.Compare(x.Name, y.Name)) })
	return list
}
