package bisect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/kiln/kiln/internal/testseed"
)

// line has the commits "1" to "n", after the good "0".
func line(n int) (graph Graph) {
	for i := range n {
		graph = append(graph, Commit{fmt.Sprint(i + 1), []string{fmt.Sprint(i)}})
	}
	return graph
}

// searchBy numbers commits as line does.
func searchBy(ctx context.Context, graph Graph, width int, verdict func(commit int) Verdict) (result Result, probes int32, err error) {
	var count atomic.Int32
	result, err = Search(ctx, graph, Options{Width: func() int { return width }, Probe: func(_ context.Context, commit string) (Verdict, error) {
		count.Add(1)
		n, err := strconv.Atoi(commit)
		return verdict(n), err
	}})
	return result, count.Load(), err
}

func badFrom(culprit int) func(int) Verdict {
	return func(commit int) Verdict { return map[bool]Verdict{true: Bad, false: Good}[commit >= culprit] }
}

func TestALineTakesALogarithmOfProbes(t *testing.T) {
	for _, culprit := range []int{1, 2, 333, 1023, 1024} {
		if result, probes, err := searchBy(t.Context(), line(1024), 0, badFrom(culprit)); result.Culprit != fmt.Sprint(culprit) || probes > 11 || err != nil {
			t.Errorf("%d: got %v after %d probes, %v", culprit, result, probes, err)
		}
	}
}

func TestALongStretchOfAnotherBreakageIsNeitherBlamedNorSearched(t *testing.T) {
	result, probes, err := searchBy(t.Context(), line(1000), 0, func(commit int) Verdict {
		if commit > 100 && commit < 700 {
			return Skip
		}
		return badFrom(700)(commit)
	})
	if result.Culprit != "700" || len(result.Unsure) != 599 || probes > 40 || err != nil {
		t.Errorf("got %s and %d unsure after %d probes, %v", result.Culprit, len(result.Unsure), probes, err)
	}
}

func TestAGoodCommitThatIsBadIsFoundOut(t *testing.T) {
	_, _, err := searchBy(t.Context(), line(9), 0, badFrom(0))
	if older, _ := errors.AsType[*AlreadyBadError](err); older == nil || older.Commit != "0" {
		t.Errorf("got %v", err)
	}
}

func TestProbesRunSideBySideAndOutdatedOnesAreStopped(t *testing.T) {
	result, err := Search(t.Context(), line(4), Options{Width: func() int { return 3 }, Probe: func(ctx context.Context, commit string) (Verdict, error) {
		if commit == "3" {
			return Good, nil
		}
		<-ctx.Done()
		return Skip, ctx.Err()
	}})
	if result.Culprit != "4" || err != nil {
		t.Errorf("got %v, %v", result, err)
	}
}

func TestTheCulpritIsFoundInAnyHistory(t *testing.T) {
	testseed.Default(t)
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 40).Draw(t, "commits")
		graph, culprit := line(n), rapid.IntRange(1, n).Draw(t, "culprit")
		skipped := rapid.SliceOfN(rapid.IntRange(1, n), 0, 4).Draw(t, "skipped")
		bad, hasChild := map[string]bool{}, map[string]bool{}
		for i := range graph {
			graph[i].Parents = []string{fmt.Sprint(rapid.IntRange(max(0, i-3), i).Draw(t, "parent"))}
			for j := range i { // Branches are merged now and then, and all by the last commit.
				if other := graph[j].Hash; !hasChild[other] && other != graph[i].Parents[0] && (i == n-1 || rapid.IntRange(0, 3).Draw(t, "merge") == 0) {
					graph[i].Parents = append(graph[i].Parents, other)
				}
			}
			for _, parent := range graph[i].Parents {
				hasChild[parent], bad[graph[i].Hash] = true, bad[graph[i].Hash] || bad[parent] || i+1 == culprit
			}
		}
		result, _, err := searchBy(t.Context(), graph, rapid.IntRange(0, 4).Draw(t, "width"), func(commit int) Verdict {
			if slices.Contains(skipped, commit) {
				return Skip
			}
			return map[bool]Verdict{true: Bad, false: Good}[bad[fmt.Sprint(commit)]]
		})
		named := result.Culprit == fmt.Sprint(culprit) || slices.Contains(skipped, culprit) && slices.Contains(result.Unsure, fmt.Sprint(culprit))
		if err != nil || !bad[result.Culprit] || !named || len(result.Unsure) > len(skipped) {
			t.Fatalf("got %v, %v", result, err)
		}
	})
}
