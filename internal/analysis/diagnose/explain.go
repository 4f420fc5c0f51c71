package diagnose

import (
	"io"
	"os"
	"slices"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Explain returns the findings of a complete log, which need not come from kiln and may be compressed with gzip.
func Explain(r io.Reader, options Options) ([]*kilnv1.Finding, error) {
	a := New(options)
	a.step.warnings.off = true
	if err := logtext.Read(r, a.step.scan); err != nil {
		return nil, err
	}
	s := a.snapshot()
	if s.configLog.failure.fatal == nil && slices.ContainsFunc(s.events, func(e event) bool { return e.isFromAutoconf() }) {
		for _, name := range options.ConfigLogs {
			a.readConfigLogFile(name)
		}
	}
	return a.Findings(Undecided), nil
}

// readConfigLogFile reads a config.log if it is a regular file. Opening a pipe would block.
func (a *Analyzer) readConfigLogFile(name string) {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return
	}
	if file, err := os.Open(name); err == nil {
		defer file.Close()
		a.ReadConfigLog(name, file)
	}
}
