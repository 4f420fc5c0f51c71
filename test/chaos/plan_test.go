package chaos

import (
	"fmt"
	"math/rand/v2"
)

// round is a few builds, and the fault that meets them.
type round struct {
	scripts []*script
	fault   fault
}

// newPlan deals the kinds of fault from a shuffled deck, so that each has its turn.
func newPlan(seed uint64, builds, faults int) []round {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // It must repeat.
	rounds := make([]round, max(1, faults))
	var deck []int
	for i := range rounds {
		if len(deck) == 0 {
			deck = random.Perm(min(len(kinds), len(rounds)-i))
		}
		rounds[i].fault, deck = newFault(random, kinds[deck[0]]), deck[1:]
	}
	for i := range builds {
		r := &rounds[i*len(rounds)/builds]
		r.scripts = append(r.scripts, newScript(random, fmt.Sprintf("script%04d", i)))
	}
	return rounds
}

func oneIn(random *rand.Rand, n int) bool { return random.IntN(n) == 0 }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
