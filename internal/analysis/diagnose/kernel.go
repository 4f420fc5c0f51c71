package diagnose

import (
	"slices"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var (
	kernelTree = lazyPattern(`/usr/src/(?:kernels/|linux-)|/lib/modules/[^/]+/(?:build|source)|scripts/Makefile\.build`)
	// changedInterface matches what a compiler says of code that was written for another version of its headers.
	changedInterface = lazyPattern(`implicit declaration|undeclared|no member named|too (?:few|many) arguments|incompatible (?:pointer )?type|read-only member|` +
		`unknown (?:field|type name)|passed \d+ arguments|requires \d+ arguments|conflicting types|redefinition of|^(?:linux|asm)/\S+: No such file`)
)

// describeKernelChange reads an error in a kernel module as a sign that the kernel's interface has changed, as it does in most releases.
func describeKernelChange(f *kilnv1.Finding, c cause) {
	isKernels := func(dir makeDir) bool { return kernelTree().MatchString(dir.path) }
	if c.from != fromCompiler || !changedInterface().MatchString(c.message) ||
		!slices.ContainsFunc(c.dirs, isKernels) && !kernelTree().MatchString(c.failure.text) {
		return
	}
	f.Kind = finding.KernelMismatch
	f.Remedy = "Check how this kernel's headers declare " + f.GetSubject() + ". If that has changed, use a version of the module that supports this kernel, " +
		"or add a branch for it on LINUX_VERSION_CODE."
}
