package jobenv

import (
	"maps"
	"slices"
	"strings"
)

// Variables are a process's environment.
type Variables map[string]string

// Clone returns a copy to change.
func (v Variables) Clone() Variables { return maps.Clone(v) }

// List returns them as NAME=VALUE, in order.
func (v Variables) List() []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// Prepend puts directories at the front of a search path.
func (v Variables) Prepend(name string, dirs ...string) {
	if len(dirs) == 0 {
		return
	}
	if v[name] != "" {
		dirs = append(slices.Clip(dirs), v[name])
	}
	v[name] = strings.Join(dirs, ":")
}

// ParseVariables reads what `env -0` printed, less what a shell sets for itself.
func ParseVariables(dump string) Variables {
	v := Variables{}
	for variable := range strings.SplitSeq(dump, "\x00") {
		if name, value, ok := strings.Cut(variable, "="); ok && name != "" && !slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL"}, name) {
			v[name] = value
		}
	}
	return v
}
