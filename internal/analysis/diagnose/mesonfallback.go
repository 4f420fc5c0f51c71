package diagnose

import (
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

var (
	seeksFallback = lazyPattern(`^Looking for a fallback subproject for the dependency (\S+)$`)
	lacksFallback = lazyPattern(`Neither a subproject directory|Subproject directory not found|without subprojects directory|wrap-based subproject downloading`)
)

// blameMesonDependency rewrites Meson's error about a missing fallback subproject as an error about the dependency itself.
func (s *scanner) blameMesonDependency(e event) event {
	i := slices.IndexFunc(e.before[:], seeksFallback().MatchString)
	if i < 0 || !lacksFallback().MatchString(e.text) {
		return e
	}
	name := seeksFallback().FindStringSubmatch(e.before[i])[1]
	for _, found := range s.events {
		if found.rule.kind == finding.DependencyVersion && e.line-found.line <= nearLines && strings.EqualFold(found.value("subject"), name) {
			e.match, e.message, e.role, e.lines = found.match, found.message, roleFatal, slices.Concat(found.lines, e.lines)
			return e
		}
	}
	plain := `Dependency "` + name + `" not found`
	if m := s.rules.find(plain, plain, fromConfigure); m != nil && e.rule.kind != finding.DependencyMissing {
		e.match, e.message, e.role = m, plain+", and there is no subproject to fall back on", roleFatal
	}
	return e
}
