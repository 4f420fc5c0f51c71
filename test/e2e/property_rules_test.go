package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A rule is one of a generated makefile. generated.tmpl says what each kind does.
// make runs the rules one at a time and in order, so a clean build is the same each time, whatever they declare.
type rule struct {
	// Number is the rule's place in that order, from 1.
	Number int
	Kind   string
	// Reads are the earlier rules whose products it reads.
	Reads []*rule
	// Declares is how it names those to make: as "prerequisites", "order-only", or "not" at all.
	Declares string
	// spare is an earlier rule that the move "read" adds to Reads. The first rule has none.
	spare *rule
}

var (
	// ruleKinds are in every project. Fortran is there twice, so that one module can use another.
	ruleKinds    = []string{"text", "side", "glob", "wildcard", "probe", "revision", "describe", "tool", "c", "fortran", "fortran"}
	declarations = []string{"prerequisites", "order-only", "not"}
	// generatedFaults each hold the number of the rule that has the fault.
	generatedFaults = []string{"order_error", "rename_error", "recipe_error"}
)

// Name is the stem of the rule's files.
func (r *rule) Name() string { return fmt.Sprint("r", r.Number) }

// Target is the file that make knows of.
func (r *rule) Target() string {
	switch r.Kind {
	case "c", "fortran":
		return r.Name() + ".o"
	case "side":
		return r.Name() + ".stamp"
	}
	return r.Product()
}

// Product is the file that other rules read.
func (r *rule) Product() string {
	switch r.Kind {
	case "c":
		return r.Name() + ".o"
	case "fortran":
		return r.Name() + ".mod"
	}
	return r.Name() + ".h"
}

// Compiles tells a compiler's rule from a shell's.
func (r *rule) Compiles() bool { return r.Kind == "c" || r.Kind == "fortran" }

// canRead holds that a shell reads anything, a compiler reads headers, and Fortran reads modules too.
func (r *rule) canRead(other *rule) bool {
	return !r.Compiles() || !other.Compiles() || r.Kind == "fortran" && other.Kind == "fortran"
}

// generateRules puts the kinds in a random order, and has each rule read some of those before it.
// The last is a shell's, so that any other has a later rule that can read it.
func generateRules(random *rand.Rand) []*rule {
	kinds := slices.Clone(ruleKinds)
	random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	var rules []*rule
	for i, kind := range append(kinds, "text") {
		r := &rule{Number: i + 1, Kind: kind, Declares: declarations[random.IntN(len(declarations))]}
		for _, j := range random.Perm(i) {
			switch earlier := rules[j]; {
			case !r.canRead(earlier):
			case r.Kind == "fortran" && earlier.Kind == "fortran", r.spare != nil && random.IntN(3) == 0:
				r.Reads = append(r.Reads, earlier)
			case r.spare == nil:
				r.spare = earlier
			}
		}
		rules = append(rules, r)
	}
	return rules
}

// A ruleState is a rule as the knobs have changed it.
type ruleState struct {
	*rule
	// Content is in the rule's input, and Flag is in its recipe. Files counts what its glob or its probe finds.
	Content, Flag, Files int
	// Peeks is a later rule whose product it reads if that exists, which in a clean build it never does.
	Peeks *rule
	// Renamed gives the product another name, and Fails ends the recipe with an error once the product is written.
	Renamed, Fails bool
}

// rulesWith returns the project's rules as the template sees them.
func (b blueprint) rulesWith(k knobs) []ruleState {
	last := b.rules[len(b.rules)-1]
	var states []ruleState
	for _, original := range b.rules {
		r := *original
		state := ruleState{rule: &r, Content: k[r.knob("edit")], Flag: k[r.knob("flag")], Files: k[r.knob("files")],
			Renamed: k["rename_error"] == r.Number, Fails: k["recipe_error"] == r.Number}
		r.Declares = declarations[(slices.Index(declarations, r.Declares)+k[r.knob("declare")])%len(declarations)]
		if k[r.knob("read")] != 0 && r.spare != nil {
			r.Reads = append(slices.Clip(r.Reads), r.spare)
		}
		if k[r.knob("peek")] != 0 {
			state.Peeks = last
		}
		if k["order_error"] == r.Number {
			r.Reads, r.Declares = append(slices.Clip(r.Reads), last), "not"
		}
		states = append(states, state)
	}
	return states
}

func (r *rule) knob(name string) string { return name + "_" + r.Name() }
