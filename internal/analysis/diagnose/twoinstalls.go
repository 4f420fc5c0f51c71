package diagnose

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// installedHeader is a header below the include directory of some prefix.
type installedHeader struct {
	prefix string
	// family is the first part of its name, without an extension. A library's headers mostly share it, as hwloc.h and hwloc/helper.h do.
	family string
}

func parseInstalledHeader(file string) (installedHeader, bool) {
	prefix, name, ok := strings.Cut(path.Clean(file), "/include/")
	first, _, _ := strings.Cut(name, "/")
	isCompilers := strings.Contains(prefix, "/lib/gcc/") || strings.Contains(prefix, "/lib/clang/") || first == "c++" // They wrap the C library's on purpose.
	return installedHeader{prefix, strings.TrimSuffix(first, path.Ext(first))}, ok && path.IsAbs(file) && !isCompilers
}

// describeTwoInstalls recognises an error that involves the headers of one library from two prefixes.
func describeTwoInstalls(f *kilnv1.Finding, e *event) {
	own, isInstalled := parseInstalledHeader(e.file)
	if !isInstalled || f.GetKind() != finding.CompileError && f.GetKind() != finding.WarningAsError && f.GetKind() != finding.DependencyVersion {
		return
	}
	for _, file := range slices.Concat(e.includers, e.noted) {
		if other, ok := parseInstalledHeader(file); ok && other.family == own.family && other.prefix != own.prefix {
			f.Summary += fmt.Sprintf(" It mixes the headers of two installs of %s, in %s and in %s.", own.family, other.prefix, own.prefix)
			f.Remedy = fmt.Sprintf("Use only one of them: put either -I%s/include or -I%s/include before all other -I options, with the -L to match, or remove the other install.",
				other.prefix, own.prefix)
			return
		}
	}
}
