// Package bisect finds the first commit that has a failure.
package bisect

import (
	"cmp"
	"slices"
)

// Commit is a node of a Graph. A parent that the graph lacks is taken to be good.
type Commit struct {
	Hash    string
	Parents []string
}

// Graph has parents before their children. Its last commit is bad, and all others are its ancestors.
type Graph []Commit

// suspects are the commits that may yet be the first bad one, as indexes into a graph.
type suspects struct {
	graph   Graph
	parents [][]int
	in      []bool
	// bad is the earliest commit that is known to be bad.
	bad     int
	skipped map[int]bool
}

func newSuspects(graph Graph) *suspects {
	s := &suspects{graph: graph, parents: make([][]int, len(graph)), in: slices.Repeat([]bool{true}, len(graph)), bad: len(graph) - 1, skipped: map[int]bool{}}
	indexes := map[string]int{}
	for i, commit := range graph {
		indexes[commit.Hash] = i
		for _, parent := range commit.Parents {
			if p, known := indexes[parent]; known {
				s.parents[i] = append(s.parents[i], p)
			}
		}
	}
	return s
}

// ancestors marks and counts the suspects among a commit's ancestors, including the commit itself.
func (s *suspects) ancestors(of int) (has []bool, count int) {
	has = make([]bool, len(s.graph))
	has[of] = true
	for i := of; i >= 0; i-- {
		if has[i] {
			count++
			for _, p := range s.parents[i] {
				has[p] = s.in[p]
			}
		}
	}
	return has, count
}

func (s *suspects) recordVerdict(i int, verdict Verdict) {
	has, _ := s.ancestors(i)
	switch verdict {
	case Bad:
		s.in, s.bad = has, i
	case Good:
		for j := range s.in {
			s.in[j] = s.in[j] && !has[j]
		}
	case Skip:
		s.skipped[i] = true
	}
}

// weights returns, for each suspect, how many suspects would be cleared if it turned out good.
func (s *suspects) weights() []int {
	weights := make([]int, len(s.graph))
	for i, suspected := range s.in {
		switch {
		case !suspected:
		case len(s.parents[i]) == 1:
			weights[i] = weights[s.parents[i][0]] + 1
		default:
			_, weights[i] = s.ancestors(i)
		}
	}
	return weights
}

// maxSkipped is the number of skipped commits after which the search no longer tries commits that lie between two skipped
// ones.
const maxSkipped = 8

// next returns the suspect that lies farthest from all that have been tried or are being tried, or -1.
func (s *suspects) next(running func(int) bool) int {
	type mark struct {
		weight  int
		skipped bool
	}
	weights := s.weights()
	marks := []mark{{0, false}, {weights[s.bad], false}}
	for i, suspected := range s.in {
		if suspected && (s.skipped[i] || running(i)) {
			marks = append(marks, mark{weights[i], s.skipped[i]})
		}
	}
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.weight, b.weight) })
	best, bestWorth := -1, -1
	for i, suspected := range s.in {
		if !suspected || i == s.bad || s.skipped[i] || running(i) {
			continue
		}
		above, _ := slices.BinarySearchFunc(marks, weights[i], func(m mark, weight int) int { return cmp.Compare(m.weight, weight) })
		low, high := marks[above-1], marks[above]
		worth := min(weights[i]-low.weight, high.weight-weights[i])
		if !low.skipped || !high.skipped {
			worth *= 4
		} else if len(s.skipped) >= maxSkipped {
			continue
		}
		if worth > bestWorth {
			best, bestWorth = i, worth
		}
	}
	return best
}
