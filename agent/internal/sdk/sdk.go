// Package sdk finds the faults of an SDK before they break a build, and gives jobs a corrected view of it.
// Only Report.Fix changes the SDK.
package sdk

import (
	"path/filepath"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Host is the machine that builds with the SDK.
type Host struct {
	Arch string
	// Tools are as package probe finds them, gcc-N included.
	Tools []*kilnv1.Tool
	// Files has the SDK, the system's libraries and the GPU driver.
	Files rootfs.FS
}

// Report is what is wrong with one SDK. It is safe for concurrent use, and does not notice later changes.
type Report struct {
	host Host
	// path is the SDK as its users name it, and root the same without symlinks.
	path, root string
	// label is what findings call the SDK.
	label string

	archives, pkgConfigs []staleFile
	layout               *layout
	compiler             *refusedCompiler
	// misleading are the files whose only fault is a search directory that does not exist.
	misleading []staleFile
	// stubs are the driver's libraries that the host has only as stubs.
	stubs []string
}

// Examine finds the faults of an SDK of any name. It skips files that it cannot read.
func Examine(sdk *kilnv1.Sdk, host Host) *Report {
	r := &Report{host: host, path: sdk.GetPath()}
	if path, err := filepath.Abs(r.path); err == nil {
		r.path = path
	}
	r.label = "The SDK in " + r.path
	var err error
	if r.root, err = host.Files.Resolve(r.path); err != nil {
		return r
	}
	r.archives, r.pkgConfigs, r.misleading = r.staleFiles()
	isCUDA := r.isCUDA()
	r.layout = r.oddLayout(isCUDA)
	if isCUDA {
		r.compiler, r.stubs = r.refusedCompiler(), r.stubsWithoutDriver()
	}
	return r
}

// Findings returns the faults without any repair, errors first.
func (r *Report) Findings() []*kilnv1.Finding {
	var findings []*kilnv1.Finding
	for _, f := range r.faults() {
		findings = append(findings, f.finding(f.severity, f.consequence))
	}
	finding.Sort(findings)
	return findings
}

func (r *Report) faults() (faults []fault) {
	if len(r.archives) > 0 {
		faults = append(faults, r.archiveFault())
	}
	if len(r.pkgConfigs) > 0 {
		faults = append(faults, r.pkgConfigFault())
	}
	faults = append(faults, r.lostDirFaults()...)
	if r.layout != nil {
		faults = append(faults, r.layoutFault())
	}
	if r.compiler != nil {
		faults = append(faults, r.compilerFault())
	}
	if len(r.stubs) > 0 {
		faults = append(faults, r.driverFault())
	}
	return faults
}
