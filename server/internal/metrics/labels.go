// Package metrics counts what a coordinator does, for Prometheus.
//
// Every label takes its values from a list in this file. So the number of series is fixed,
// each exists from the start, and none shows a name that a user or an agent chose.
package metrics

import (
	"slices"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const (
	other     = "other"
	anyArch   = "any"
	preempted = "preempted"
)

type label struct {
	name   string
	values []string
}

var (
	archLabel = label{"arch", []string{"x86_64", "ppc64le", "aarch64", other}}
	// wantedArchLabel is of a job that has no node yet.
	wantedArchLabel = label{"arch", []string{"x86_64", "ppc64le", "aarch64", anyArch}}
	originLabel     = label{"origin", []string{kilnv1.OriginClient, kilnv1.OriginRetry, kilnv1.OriginGuard, kilnv1.OriginPull,
		kilnv1.OriginBisect, kilnv1.OriginRelease, other}}
	stepLabel = label{"step", []string{recipe.StepSetup, recipe.StepAutogen, recipe.StepConfigure, recipe.StepMake,
		recipe.StepInstall, recipe.StepCheck, recipe.StepAudit, other}}

	buildResultLabel   = label{"result", []string{"passed", "failed", "cancelled", "errored"}}
	attemptResultLabel = label{"result", []string{"passed", "failed", "cancelled", preempted, "errored"}}
	stepResultLabel    = label{"result", []string{"passed", "failed", "reused", "skipped"}}
	ccacheResultLabel  = label{"result", []string{"hit", "miss", "uncacheable"}}
	phaseLabel         = label{"phase", []string{"sync", "reuse", "upload"}}

	nodeStateLabel = label{"state", []string{"online", "drained", "faulty", "unfit", "offline"}}
	poolStateLabel = label{"state", []string{"online", "offline"}}
	partLabel      = label{"part", []string{"database", "logs", "blobs"}}
)

// of returns value if the label allows it, and otherwise the label's last value.
func (l label) of(value string) string {
	if slices.Contains(l.values, value) {
		return value
	}
	return l.values[len(l.values)-1]
}

func names(labels []label) (names []string) {
	for _, l := range labels {
		names = append(names, l.name)
	}
	return names
}

// series returns every combination of the labels' values.
func series(labels []label) (all [][]string) {
	if len(labels) == 0 {
		return [][]string{nil}
	}
	for _, rest := range series(labels[1:]) {
		for _, value := range labels[0].values {
			all = append(all, append([]string{value}, rest...))
		}
	}
	return all
}
