package inspect

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/internal/analysis/diagnose"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Warnings returns the warnings that a clean build would print. Each appears once, whichever run printed it.
func (in *Inspector) Warnings() (list []*kilnv1.Warning) {
	all := in.Workspace.Record(recipe.StepMake).Warnings()
	slices.SortFunc(all, func(a, b diagnose.Warning) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Message, b.Message), cmp.Compare(a.Flag, b.Flag), cmp.Compare(a.Unit, b.Unit))
	})
	all = slices.CompactFunc(all, func(a, b diagnose.Warning) bool {
		return a.File == b.File && a.Line == b.Line && a.Message == b.Message && a.Flag == b.Flag
	})
	diagnose.FingerprintWarnings(all)
	for _, w := range all {
		list = append(list, &kilnv1.Warning{File: w.File, Line: int32(w.Line), Flag: w.Flag, Message: w.Message, Fingerprint: w.Fingerprint, Unit: w.Unit})
	}
	return list
}
