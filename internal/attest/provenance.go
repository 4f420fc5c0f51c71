package attest

import (
	"encoding/json"
	"time"
)

// Provenance is how a release was made. docs/releases.md says where each part lies in the statement.
type Provenance struct {
	Files []File
	Request
	Record
	// Inputs are the commit, its submodules, the tree, the images, and what jobs used of other builds.
	Inputs []Input
	// Builder is a URI of the coordinator.
	Builder, KilnVersion string
	// Invocation is the id of the release's build.
	Invocation        string
	Started, Finished time.Time
}

// File is a file that a release publishes. SHA256 is hexadecimal.
type File struct{ Name, SHA256 string }

// Input is something that went into a release. Digest is keyed by the names of in-toto's algorithms.
type Input struct {
	Name   string
	Digest map[string]string
}

// Request is what the releaser chose: SLSA's external parameters.
type Request struct {
	Release string `json:"release"`
	Commit  string `json:"commit"`
	Tree    string `json:"tree"`
	Recipe  Recipe `json:"recipe"`
	// Overrides is a kiln.v1.Overrides: what the command line added to the recipe.
	Overrides json.RawMessage `json:"overrides,omitempty"`
	Reproduce bool            `json:"reproduce"`
}

// Recipe identifies the release's recipe. Only a stored recipe has a revision, and a tree with no recipe has no digest.
type Recipe struct {
	Name     string `json:"name"`
	Revision uint32 `json:"revision,omitempty"`
	SHA256   string `json:"sha256,omitempty"`
}

// Record is what the farm did: SLSA's internal parameters.
type Record struct {
	Releaser        string    `json:"releaser"`
	SourceDateEpoch int64     `json:"sourceDateEpoch"`
	Jobs            []Job     `json:"jobs"`
	Skipped         []Skipped `json:"skipped"`
}

// These are the values of Job.Purpose.
const (
	// ForRelease is a job that installed what its File holds.
	ForRelease = "release"
	// ForDist is a job that made its File, the source tarball.
	ForDist = "dist"
	// ForProof is a job that built from the source tarball.
	ForProof = "proof"
	// ForPackages is a job that installed and audited the packages of the release's job of the same name.
	ForPackages = "packages"
	// ForReproduction is a job that installed the same files as the release's job of the same name.
	ForReproduction = "reproduction"
)

// Job is a job of the release that passed.
type Job struct {
	Name      string    `json:"name"`
	Purpose   string    `json:"purpose"`
	File      string    `json:"file,omitempty"`
	Published []string  `json:"published,omitempty"`
	Build     string    `json:"build"`
	Node      string    `json:"node"`
	Arch      string    `json:"arch"`
	Image     *Image    `json:"image,omitempty"`
	Toolchain []Package `json:"toolchain"`
	// Compiler is the one that the recipe chose, if it did.
	Compiler *Package  `json:"compiler,omitempty"`
	SDKs     []Package `json:"sdks"`
	Modules  []string  `json:"modules,omitempty"`
	Uses     []Use     `json:"uses"`
	Repairs  []string  `json:"repairs"`
	// Relocations say what was changed in File, so that it works wherever it is unpacked.
	Relocations []string `json:"relocations,omitempty"`
}

// Image is the container image that a job ran in.
type Image struct {
	Reference string   `json:"reference"`
	Digest    string   `json:"digest"`
	Packages  []string `json:"packages,omitempty"`
	// AddedLayers are the digests of what packages and provision have added.
	AddedLayers []string `json:"addedLayers,omitempty"`
	Emulated    bool     `json:"emulated,omitempty"`
}

// Package is a tool or an SDK.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Path    string `json:"path"`
}

// Use is the installed tree of another build's job, which this job was built against.
type Use struct {
	Name    string   `json:"name"`
	Build   string   `json:"build"`
	Job     string   `json:"job"`
	Commit  string   `json:"commit"`
	Tree    string   `json:"installedTree"`
	Repairs []string `json:"repairs,omitempty"`
}

// Skipped is an optional job that no node fitted.
type Skipped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}
