package diagnose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/analysis/finding"
)

func TestExplainRefusesPackedLogs(t *testing.T) {
	for start, command := range map[string]string{"\xfd7zXZ\x00": "xz -dc", "BZh91AY": "bzip2 -dc", "\x28\xb5\x2f\xfd": "zstd -dc", "PK\x03\x04": "unzip -p"} {
		if _, err := Explain(strings.NewReader(start+"\x01\x02"), Options{}); err == nil || !strings.Contains(err.Error(), command) {
			t.Errorf("%q: want an error that suggests %s, got %v", start, command, err)
		}
	}
}

func TestExplainConsultsOnlyTheConfigLogOfTheSameError(t *testing.T) {
	const message = "DOCA was not found"
	for end, kind := range map[string]string{message: finding.LibraryMissing, "hwloc was not found": finding.DependencyMissing} {
		name := filepath.Join(t.TempDir(), "config.log")
		if err := os.WriteFile(name, []byte(earlierProbes+libraryProbe+endsWith(end)), 0o666); err != nil {
			t.Fatal(err)
		}
		findings, err := Explain(strings.NewReader("configure: error: "+message), Options{ConfigLogs: []string{name + ".absent", name}})
		if err != nil {
			t.Fatal(err)
		}
		if f := only(t, findings); f.GetKind() != kind || strings.Contains(f.GetRemedy(), "config.log") == (end == message) {
			t.Errorf("with a config.log that ends in %q, got %v", end, f)
		}
	}
}
