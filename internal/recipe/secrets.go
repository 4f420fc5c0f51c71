package recipe

import (
	"fmt"
	"slices"
	"strings"
)

// CheckSecretName refuses a name that is no variable's, or that kiln sets itself.
func CheckSecretName(name string) error {
	const longest = 128
	if len(name) > longest {
		return fmt.Errorf("a secret's name is past the limit of %d characters", longest)
	} else if strings.HasPrefix(name, "KILN_") || slices.Contains([]string{"PATH", "HOME", "TMPDIR", "DESTDIR", "MAKEFLAGS"}, name) {
		return fmt.Errorf("kiln sets %s itself; give the secret another name", name)
	}
	return checkVariable(name)
}

// readSecrets adds a target's secrets to those of the top level.
func (s *settings) readSecrets(p pair) error {
	const most = 32
	nodes, err := names(p)
	for _, node := range nodes {
		if err := CheckSecretName(node.Value); err != nil {
			return at(node, "secrets lists only names, whose values 'kiln secret set' stores: %v", err)
		}
	}
	s.secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.secrets, values(nodes)))))
	if len(s.secrets) > most {
		return at(p.value, "secrets is past the limit of %d names", most)
	}
	return err
}
