package e2e

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// generateProject makes up a project for plain make, and the moves that change it.
func generateProject(seed int) blueprint {
	b := blueprint{system: "generated", seed: seed, moves: commonMoves()}
	random := b.random()
	b.rules = generateRules(random)
	maps.Copy(b.moves, moves{
		"commit":      func(p *player) { p.git("git add -A; git commit -q --allow-empty -m change") },
		"tag":         (*player).commitAndTag,
		"node_header": raising("node_header"),
		"node_tool":   raising("node_tool"),
		"node_unread": raising("node_unread"),
		"node_shadow": toggling("node_shadow"),
		"warning":     toggling("warning"),
	})
	b.addRuleMoves(random)
	b.addFaults(random)
	return b
}

// commitAndTag commits first, since git would choose between two tags of one commit by their times.
func (p *player) commitAndTag() {
	p.git(`git add -A; git commit -q --allow-empty -m release; git tag -am release "v$(git tag | wc -l)"`)
}

// addRuleMoves gives each sort of move to only a few rules, so that a short run can play all the moves.
func (b blueprint) addRuleMoves(random *rand.Rand) {
	for _, sort := range []struct {
		name  string
		count int
		move  func(knob string) func(*player)
	}{{"edit", 5, raising}, {"flag", 2, raising}, {"declare", 1, raising}, {"read", 2, toggling}, {"peek", 2, toggling}} {
		for _, i := range random.Perm(len(b.rules) - 1)[:sort.count] {
			knob := b.rules[i].knob(sort.name)
			b.moves[knob] = sort.move(knob)
		}
	}
	for _, r := range b.rules {
		if slices.Contains([]string{"side", "glob", "wildcard", "probe"}, r.Kind) {
			b.moves[r.knob("files")] = toggling(r.knob("files"))
		}
	}
}

func (b blueprint) addFaults(random *rand.Rand) {
	add := func(fault string, r *rule) {
		b.moves[r.knob(fault)] = func(p *player) { p.knobs[fault] = r.Number }
	}
	for _, fault := range []string{"order_error", "recipe_error"} {
		add(fault, b.rules[random.IntN(len(b.rules)-1)])
	}
	// Only a product that is no target can go without make noticing, and only its readers then fail.
	for _, reader := range b.rules {
		for _, r := range reader.Reads {
			if r.Product() != r.Target() {
				add("rename_error", r)
			}
		}
	}
}
