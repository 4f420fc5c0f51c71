package githistory

import "sync"

// Needs remembers, in memory only, the recipes whose builds have asked for the history.
// Their next builds are asked for it when they are submitted. The zero value is ready, and safe for concurrent use.
type Needs struct {
	mu      sync.Mutex
	recipes map[ownedRecipe]bool
}

type ownedRecipe struct{ owner, recipe string }

func (n *Needs) add(owner, recipe string) {
	const maxRecipes = 100_000 // Each pull request is an owner. A recipe that is forgotten only costs one more request.
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.recipes == nil || len(n.recipes) >= maxRecipes {
		n.recipes = map[ownedRecipe]bool{}
	}
	n.recipes[ownedRecipe{owner, recipe}] = true
}

// Has reports whether an owner's build of a recipe has needed the history.
func (n *Needs) Has(owner, recipe string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.recipes[ownedRecipe{owner, recipe}]
}
