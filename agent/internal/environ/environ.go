// Package environ reads and changes a process's environment, given as NAME=value entries. It never alters the slice that it is given.
package environ

import (
	"slices"
	"strings"
)

// Get returns the first value of a variable, or "" if it has none.
func Get(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// Without returns env without a variable.
func Without(env []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// With returns env with value as a variable's only one.
func With(env []string, name, value string) []string {
	return append(Without(env, name), name+"="+value)
}
