package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var generatedExtensions = []string{".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".def", ".tbl", ".pxd"}

// describeGenerator names the failure of a command that makes source code, if no rule knows more of it.
func describeGenerator(f *kilnv1.Finding, c cause) {
	target := c.failure.value("target")
	if f.GetKind() != finding.Unknown || !isUnit(target) && !slices.Contains(generatedExtensions, path.Ext(target)) {
		return
	}
	f.Kind, f.Subject = finding.GeneratorFailed, target
	f.Summary = "The command that generates " + target + " failed" + c.failure.withStatus() + "."
	if c.role != roleStop || c.prior != "" {
		f.Summary += " It said: " + clip(c.lastOutput(), maxTextBytes)
	}
	f.Remedy = "Run that command by hand; with V=1 or VERBOSE=1, make prints it. Check its inputs, and the version of the program or interpreter."
	if strings.Contains(c.text, "LeakSanitizer") {
		f.Remedy = "The generator was built with the sanitizer too. Fix its leak, build it without -fsanitize, or set ASAN_OPTIONS=detect_leaks=0 for the build."
	}
}

// withStatus returns words like " with status 3", if the event tells the exit status.
func (e *event) withStatus() string {
	if status := e.value("status"); status != "" {
		return " with status " + status
	}
	return ""
}
