package farm

import (
	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Record adds an event to the audit trail. If that fails, the event is logged instead, and the action is not undone.
func (f *Farm) Record(event *kilnv1.AuditEvent) {
	err := f.change(func(b *batch) error {
		b.changes.Events = append(b.changes.Events, event)
		return nil
	})
	if err != nil {
		f.log.Error("cannot add to the audit trail", zap.Stringer("event", event), zap.Error(err))
	}
}
