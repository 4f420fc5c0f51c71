package diagnose

import (
	"path"
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// root follows an event back to the one that explains it.
func (r *ranking) root(e *event) *event {
	for range 3 {
		missed := e.missedFile()
		i := slices.IndexFunc(r.events, func(other *event) bool {
			isMissedObject := other.role == roleError && other.line < e.line && other.builds(e.value("target"))
			return isMissedObject || other.line < e.line && other.leftUnbuilt(missed) || explains(other, e) && isAdjacent(other, e)
		})
		if i < 0 {
			break
		}
		e = r.events[i]
	}
	return e
}

// explains reports whether the cause's rule lists the effect's kind. If both events captured a key, the keys must agree too.
func explains(cause, effect *event) bool {
	a, b := cause.value("key"), effect.value("key")
	return cause != effect && cause.rule.canExplain(effect.rule.kind) && (a == "" || b == "" || path.Base(a) == path.Base(b))
}

// isAdjacent reports whether a cause is near enough to its effect. The output of a test may come long after its verdict.
func isAdjacent(cause, effect *event) bool {
	if cause.line < effect.line {
		return within(cause.last, effect.moment, nearProgress) || cause.value("key") != "" && effect.progress-cause.progress <= someProgress
	}
	if effect.rule.kind == finding.TestFailure {
		return cause.role != roleHint || cause.progress == effect.progress
	}
	return (cause.role != roleHint || cause.rule.kind == finding.WrongArchitecture && cause.value("key") != "") && within(effect.last, cause.moment, 0)
}

// withoutConsequences drops what follows from an earlier failure.
func withoutConsequences(causes []cause) []cause {
	var kept []cause
	for _, c := range causes {
		if !slices.ContainsFunc(kept, c.follows) {
			kept = append(kept, c)
		}
	}
	return kept
}

func (c cause) follows(earlier cause) bool {
	switch {
	case c.rule.kind == finding.Interrupted: // A tool that fails often stops the others.
		return earlier.rule.kind != finding.Unknown
	case earlier.role == roleHeading:
		return false
	case c.rule.kind == finding.MakeRuleMissing:
		return isBuilt(c.value("subject"))
	case c.from == fromCompiler:
		return earlier.from == fromCompiler && c.unit != "" && c.unit == earlier.unit && c.failure == earlier.failure
	case earlier.rule.kind == finding.Unknown:
		return false
	}
	return earlier.failure.from == fromConfigure && (c.from != fromConfigure || c.role != roleFatal)
}

// withoutUnknown drops causes of unknown kind. If there are no others, it keeps the most informative one.
func withoutUnknown(causes []cause) []cause {
	isUnknown := func(c cause) bool { return c.rule.kind == finding.Unknown }
	if known := slices.DeleteFunc(slices.Clone(causes), isUnknown); len(known) > 0 || len(causes) == 0 {
		return known
	}
	i := max(0, slices.IndexFunc(causes, func(c cause) bool {
		_, isMake := makeLevel(c.failure.text) // Otherwise a later command is another step of a CI job.
		return c.rule.summary != "" && (isMake || c.progress <= causes[0].failure.progress)
	}))
	return causes[i : i+1]
}

func isBuilt(file string) bool {
	return slices.Contains([]string{".la", ".a", ".so", ".o", ".lo", ".mod", ""}, path.Ext(file))
}
