// Package compare says how two jobs differ: in what went in, in what configure and the compiler said, and in what was installed.
// Its types are the shapes of 'kiln diff --json'. Fields may be added, and none may change.
package compare

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Side is one of the two jobs that are compared. The job has ended.
type Side struct {
	// Label is how messages name the job.
	Label string
	Build *kilnv1.Build
	Job   *kilnv1.Job
	Kept  *kilnv1.GetJobRecordResponse
	// Fetch downloads the installed files at paths into the comparison's store. With no paths, it downloads the directory listings.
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

// Job says how one of the two jobs ended, and where it ran.
type Job struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	Node   string `json:"node"`
	Arch   string `json:"arch"`
}

// Gap is a part of the jobs that could not be compared in full. Part is that part's key in a Pair's JSON.
type Gap struct {
	Part   string `json:"part"`
	Reason string `json:"reason"`
}

// Kind says how an item changed from job A to job B.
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

// Jobs compares two jobs. It downloads into blobs only their directory listings and the shared libraries that differ.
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

func (p *Pair) addGap(part, reason string) { p.Missing = append(p.Missing, Gap{part, reason}) }

// values maps the names of one part's items, such as defines or SDKs, to their values.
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

// sorted puts breaking changes first, then removals, so that a shortened list still shows them.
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
