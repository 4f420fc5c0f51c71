package diagnose

import (
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// hintsAt reports whether a hint is near enough to be the reason for a stop.
func hintsAt(hint, stop *event) bool {
	switch status := stop.value("status"); {
	case hint.value("key") != "": // A warning that matters only with the error that it explains.
		return false
	case (status == "126" || status == "127") && hint.rule.kind != finding.Unknown:
		return stop.progress-hint.progress <= someProgress || stop.prior == "" && stop.progress-hint.progress <= farProgress
	case stop.isFromMake() && stop.prior == "":
		return within(hint.last, stop.moment, someProgress)
	}
	return within(hint.last, stop.moment, 0)
}

func within(earlier, later moment, progress int64) bool {
	return later.progress-earlier.progress <= progress && later.line-earlier.line <= nearLines
}

// bestOf picks among the candidates that are near. It prefers the last one of a known kind, then the first one. If none is
// near, it returns fallback.
func bestOf(candidates []*event, fallback *event, near func(*event) bool) *event {
	best := fallback
	for _, e := range slices.Backward(candidates) {
		if !near(e) {
			continue
		}
		if e.rule.kind != finding.Unknown {
			return firstLike(e, candidates, near)
		}
		best = e
	}
	return best
}

// firstLike returns the earliest candidate that reports the same problem as e.
func firstLike(e *event, candidates []*event, near func(*event) bool) *event {
	return candidates[slices.IndexFunc(candidates, func(other *event) bool {
		subject := e.value("subject")
		return near(other) && other.rule.kind == e.rule.kind && (subject == other.value("subject") || subject == "") && other.progress == e.progress
	})]
}
