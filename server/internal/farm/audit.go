package farm

import (
	"go.uber.org/zap"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Record adds to the audit trail. What was done stands if that fails, and is then in the log.
func (f *Farm) Record(event *kilnv1.AuditEvent) {
	err := f.change(func(b *batch) error {
		b.changes.Events = append(b.changes.Events, event)
		return nil
	})
	if err != nil {
		f.log.Error("cannot add to the audit trail", zap.Stringer("event", event), zap.Error(err))
	}
}
