// Package finding defines what all sources of findings share: kinds, severities and fingerprints.
package finding

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// The kinds of finding, by the stage in which they arise.
const (
	AutogenToolMissing   = "autogen-tool-missing"
	AutogenMacroMissing  = "autogen-macro-missing"
	AutotoolsVersionSkew = "autotools-version-skew"
	SubmoduleMissing     = "submodule-missing"

	CompilerUnusable        = "compiler-unusable"
	CompilerFlagUnsupported = "compiler-flag-unsupported"
	DependencyMissing       = "dependency-missing"
	DependencyVersion       = "dependency-version"
	PlatformUnknown         = "platform-unknown"
	FeatureMissing          = "feature-missing"
	OptionConflict          = "option-conflict"
	StaleBuildTree          = "stale-build-tree"
	KernelMismatch          = "kernel-mismatch"
	LauncherUnusable        = "launcher-unusable"

	HeaderMissing       = "header-missing"
	CompileError        = "compile-error"
	WarningAsError      = "warning-as-error"
	ArchSpecificCode    = "arch-specific-code"
	CompilerCrash       = "compiler-crash"
	FortranMismatch     = "fortran-mismatch"
	CUDAHostCompiler    = "cuda-host-compiler"
	CUDAArchUnsupported = "cuda-arch-unsupported"

	LibraryMissing     = "library-missing"
	UndefinedReference = "undefined-reference"
	DuplicateSymbol    = "duplicate-symbol"
	ArchiveLinkedTwice = "archive-linked-twice"
	WrongArchitecture  = "wrong-architecture"
	Relocation         = "relocation"
	SymbolVersion      = "symbol-version"

	LibtoolStalePath   = "libtool-stale-path"
	PkgConfigStalePath = "pkgconfig-stale-path"
	SDKLibdir          = "sdk-libdir"
	GPUUnusable        = "gpu-unusable"
	DriverStubOnly     = "driver-stub-only"

	UnresolvedSymbol     = "unresolved-symbol"
	SharedLibraryMissing = "shared-library-missing"
	BadRunPath           = "bad-run-path"

	MakeRuleMissing = "make-rule-missing"
	MakefileSyntax  = "makefile-syntax"
	FileMissing     = "file-missing"
	GeneratorFailed = "generator-failed"
	TestFailure     = "test-failure"
	NoTests         = "no-tests"

	CommandMissing   = "command-missing"
	LineEndings      = "line-endings"
	PermissionDenied = "permission-denied"
	DiskFull         = "disk-full"
	OutOfMemory      = "out-of-memory"
	TooManyProcesses = "too-many-processes"
	Timeout          = "timeout"
	Interrupted      = "interrupted"
	Silence          = "silence"
	ShellJoined      = "shell-joined"

	Unknown = "unknown"
)

// Kinds lists the kinds above. A new kind that only diagnosis rules report needs no constant and no entry here.
var Kinds = []string{
	AutogenToolMissing, AutogenMacroMissing, AutotoolsVersionSkew, SubmoduleMissing,
	CompilerUnusable, CompilerFlagUnsupported, DependencyMissing, DependencyVersion, PlatformUnknown, FeatureMissing,
	OptionConflict, StaleBuildTree, KernelMismatch, LauncherUnusable,
	HeaderMissing, CompileError, WarningAsError, ArchSpecificCode, CompilerCrash, FortranMismatch, CUDAHostCompiler, CUDAArchUnsupported,
	LibraryMissing, UndefinedReference, DuplicateSymbol, ArchiveLinkedTwice, WrongArchitecture, Relocation, SymbolVersion,
	LibtoolStalePath, PkgConfigStalePath, SDKLibdir, GPUUnusable, DriverStubOnly,
	UnresolvedSymbol, SharedLibraryMissing, BadRunPath,
	MakeRuleMissing, MakefileSyntax, FileMissing, GeneratorFailed, TestFailure, NoTests,
	CommandMissing, LineEndings, PermissionDenied, DiskFull, OutOfMemory, TooManyProcesses, Timeout, Interrupted, Silence, ShellJoined,
	Unknown,
}

// The severities.
const (
	Error   = kilnv1.Severity_SEVERITY_ERROR
	Warning = kilnv1.Severity_SEVERITY_WARNING
	Note    = kilnv1.Severity_SEVERITY_NOTE
)

// Fingerprint returns a short hash that identifies a problem across builds. The traits must hold no directory, line number or
// machine name.
func Fingerprint(kind string, traits ...string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%s%q", kind, traits)))
}

// HasError reports whether any finding has the severity error.
func HasError(findings []*kilnv1.Finding) bool {
	return slices.ContainsFunc(findings, func(f *kilnv1.Finding) bool { return f.GetSeverity() == Error })
}

// Sort puts errors first, then warnings, then notes, and otherwise keeps the order.
func Sort(findings []*kilnv1.Finding) {
	slices.SortStableFunc(findings, func(a, b *kilnv1.Finding) int { return int(a.GetSeverity() - b.GetSeverity()) })
}

// Printable makes text from a file fit to be shown and to be sent: short, valid UTF-8, and without control codes.
func Printable(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.Map(func(r rune) rune {
		if r == unicode.ReplacementChar || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}
