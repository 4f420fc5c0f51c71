package jobenv

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/verdict"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// This is the kernel's limit on the length of one argument or variable.
const longestValue = 128<<10 - 512

// reference matches ${NAME} and ${NAME:-DEFAULT}. A second $ in front escapes either.
// A bare $NAME, as in $ORIGIN, is left alone.
var reference = regexp.MustCompile(`\$?\$\{[A-Za-z_][A-Za-z0-9_]*(:-[^{}]*)?\}`)

// expand replaces the references in text. where names it in errors.
func expand(text, where string, lookup func(name string) (string, bool, error)) (string, error) {
	var expanded strings.Builder
	done := 0
	for _, match := range reference.FindAllStringIndex(text, -1) {
		expanded.WriteString(text[done:match[0]])
		done = match[1]
		found := text[match[0]:match[1]]
		if strings.HasPrefix(found, "$$") {
			expanded.WriteString(found[1:])
			continue
		}
		name, fallback, hasFallback := strings.Cut(found[2:len(found)-1], ":-")
		value, set, err := lookup(name)
		if value = cmp.Or(value, fallback); err != nil {
			return "", err
		}
		if !set && !hasFallback {
			return "", verdict.Failf("%s uses %s, which is not set", where, found).
				WithRemedy("require its SDK under sdks, set it under env or setup, or write $" + found + " for the text itself")
		}
		if expanded.WriteString(value); expanded.Len() > longestValue {
			break
		}
	}
	if expanded.WriteString(text[done:]); expanded.Len() > longestValue {
		return "", verdict.Failf("%s is past the limit of 128 KiB for one word", where)
	}
	return expanded.String(), nil
}

func (v Variables) expandAll(words []string, where string) ([]string, error) {
	expanded := make([]string, len(words))
	for i, word := range words {
		var err error
		if expanded[i], err = expand(word, where, v.lookup); err != nil {
			return nil, err
		}
	}
	return expanded, nil
}

func (v Variables) lookup(name string) (string, bool, error) {
	value, set := v[name]
	return value, set, nil
}

// assign sets a recipe's variables. They may refer to each other in any order. A reference to itself gives a variable's earlier value.
func (v Variables) assign(variables []*kilnv1.Variable) error {
	a := assignment{base: v, variables: variables, values: map[int]string{}, definitions: map[string][]int{}, underWay: map[int]bool{}}
	for i, variable := range variables {
		a.definitions[variable.GetName()] = append(a.definitions[variable.GetName()], i)
	}
	final := Variables{}
	for i, variable := range variables {
		if indexes := a.definitions[variable.GetName()]; i == indexes[len(indexes)-1] {
			value, err := a.value(i)
			if err != nil {
				return err
			}
			final[variable.GetName()] = value
		}
	}
	maps.Copy(v, final)
	return nil
}

type assignment struct {
	base        Variables
	variables   []*kilnv1.Variable
	definitions map[string][]int
	values      map[int]string
	underWay    map[int]bool
	size        int
}

func (a *assignment) value(i int) (string, error) {
	if value, known := a.values[i]; known {
		return value, nil
	}
	own := a.variables[i].GetName()
	if a.underWay[i] {
		return "", verdict.Failf("env %s uses a variable that uses %[1]s again", own).WithRemedy("break the circle")
	}
	a.underWay[i] = true
	value, err := expand(a.variables[i].GetValue(), "env "+own, func(name string) (string, bool, error) {
		candidates := a.definitions[name]
		if name == own {
			candidates = candidates[:slices.Index(candidates, i)]
		}
		if len(candidates) == 0 {
			return a.base.lookup(name)
		}
		value, err := a.value(candidates[len(candidates)-1])
		return value, true, err
	})
	const largestEnvironment = 1 << 20
	a.size += len(value)
	if a.size > largestEnvironment {
		return "", verdict.Failf("env is past the limit of 1 MiB once its variables are expanded")
	}
	a.values[i] = value
	return value, err
}
