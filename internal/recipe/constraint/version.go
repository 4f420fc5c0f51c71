// Package constraint compares the versions of SDKs and tools with what a recipe asks for.
package constraint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Any is the constraint that every version meets, an unknown one too.
const Any = "*"

// Constraint is a set of versions: "12.4", ">=13", ">=12, <13" or "*".
// A bound is as precise as it is written: 12.4.1 is "12.4", and so also "<=12.4", but not ">12.4".
type Constraint []bound

type bound struct {
	operator string
	numbers  []int
}

var (
	boundPattern   = regexp.MustCompile(`^(>=|<=|==|!=|>|<|=)?\s*v?(\d{1,9}(?:\.\d{1,9})*)(?:\.[x*])?(?:\s*,\s*|\s+|$)`)
	numbersPattern = regexp.MustCompile(`\d+(?:\.\d+)*`)
)

// ParseConstraint reads a constraint.
func ParseConstraint(text string) (Constraint, error) {
	rest := strings.TrimSpace(text)
	if rest == Any {
		return nil, nil
	}
	var constraint Constraint
	for {
		match := boundPattern.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf(`%q is not a version; write one like "12.4", ">=13", ">=12, <13" or "*"`, text)
		}
		constraint = append(constraint, bound{match[1], numbers(match[2])})
		rest = rest[len(match[0]):]
		if rest == "" {
			return constraint, nil
		}
	}
}

// Allows reports whether version meets the constraint.
func (c Constraint) Allows(version string) bool {
	if len(c) == 0 {
		return true
	}
	have := numbers(version)
	return have != nil && !slices.ContainsFunc(c, func(b bound) bool { return !b.allows(have) })
}

func (b bound) allows(have []int) bool {
	cut := make([]int, len(b.numbers))
	copy(cut, have)
	switch order := slices.Compare(cut, b.numbers); b.operator {
	case ">=":
		return order >= 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case "<":
		return order < 0
	case "!=":
		return order != 0
	default:
		return order == 0
	}
}

// Compare orders two versions by their numbers. An unknown version comes first.
func Compare(a, b string) int { return slices.Compare(numbers(a), numbers(b)) }

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(numbersPattern.FindString(version), ".") {
		if n, err := strconv.Atoi(part); err == nil {
			parts = append(parts, n)
		}
	}
	return parts
}

var (
	docaBuild = regexp.MustCompile(`\b(\d+\.\d+\.\d)(\d{3})\b`)
	cudaDate  = regexp.MustCompile(`\b(\d+\.\d+)\.(20\d{6})\b`)
)

// OfSDK rewrites the versions in a text, which may be a constraint, so that their third number is the SDK's patch level.
// DOCA 3.2.1 calls itself 3.2.1025. Some CUDA toolkits have a date there, which says nothing of the patch level.
func OfSDK(name, text string) string {
	switch name {
	case "doca":
		return docaBuild.ReplaceAllString(text, "$1.$2")
	case "cuda":
		return cudaDate.ReplaceAllString(text, "$1.0.$2")
	}
	return text
}
