// Package spelling finds the word that someone probably meant.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

const longestWord = 200

// Nearest returns the candidate that is fewest edits from word, and how many those are.
func Nearest(word string, candidates []string) (nearest string, edits int) {
	word = strings.ToLower(word[:min(len(word), longestWord)])
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); nearest == "" || distance < edits {
			nearest, edits = candidate, distance
		}
	}
	return nearest, edits
}
