package view

import (
	"encoding/hex"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Release is a release in JSON.
type Release struct {
	Name           string         `json:"name"`
	State          string         `json:"state"`
	Reason         string         `json:"reason,omitempty"`
	Owner          string         `json:"owner"`
	Commit         string         `json:"commit"`
	Recipe         string         `json:"recipe"`
	RecipeRevision uint32         `json:"recipe_revision,omitempty"`
	Reproduce      bool           `json:"reproduce"`
	Build          string         `json:"build"`
	DistBuild      string         `json:"dist_build,omitempty"`
	ProofBuild     string         `json:"proof_build,omitempty"`
	SecondBuild    string         `json:"second_build,omitempty"`
	KeyID          string         `json:"key_id,omitempty"`
	CreatedAt      time.Time      `json:"created_at"`
	FinishedAt     time.Time      `json:"finished_at,omitzero"`
	Skipped        []SkippedJob   `json:"skipped,omitempty"`
	PackageProofs  []PackageProof `json:"package_proofs,omitempty"`
	Reproductions  []Reproduction `json:"reproductions,omitempty"`
	Files          []ReleaseFile  `json:"files,omitempty"`
}

// SkippedJob is one that a release lacks, in JSON.
type SkippedJob struct {
	Job    string `json:"job"`
	Reason string `json:"reason"`
}

// PackageProof names the build that installs a job's packages, in JSON. A job with no image has none.
type PackageProof struct {
	Job   string `json:"job"`
	Build string `json:"build,omitempty"`
}

// Reproduction compares a job's two builds, in JSON.
type Reproduction struct {
	Job             string           `json:"job"`
	Nodes           [2]string        `json:"nodes"`
	DifferenceCount int32            `json:"difference_count"`
	Differences     []FileDifference `json:"differences"`
}

// FileDifference is a file that two builds did not install alike, in JSON.
type FileDifference struct {
	Path     string   `json:"path"`
	How      string   `json:"how"`
	Sections []string `json:"sections,omitempty"`
}

// ReleaseFile is a file of a release in JSON.
type ReleaseFile struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	Job    string `json:"job,omitempty"`
}

// ReleaseKey is a farm's public key in JSON.
type ReleaseKey struct {
	ID  string `json:"key_id"`
	PEM string `json:"public_key"`
}

// OfRelease converts a release.
func OfRelease(r *kilnv1.Release) Release {
	return Release{Name: r.GetName(), State: r.GetState().Word(), Reason: r.GetReason(), Owner: r.GetOwner(), Commit: r.GetCommit(),
		Recipe: r.GetRecipeName(), RecipeRevision: r.GetRecipeRevision(), Reproduce: r.GetReproduce(), KeyID: r.GetKeyId(),
		Build: ID(r.GetBuildId()), DistBuild: idIfAny(r.GetDistBuildId()), ProofBuild: idIfAny(r.GetProofBuildId()), SecondBuild: idIfAny(r.GetSecondBuildId()),
		CreatedAt: timeOf(r.GetCreatedAt()), FinishedAt: timeOf(r.GetFinishedAt()),
		Skipped:       Each(r.GetSkipped(), func(s *kilnv1.SkippedJob) SkippedJob { return SkippedJob{s.GetJob(), s.GetReason()} }),
		PackageProofs: Each(r.GetPackageProofs(), func(p *kilnv1.PackageProof) PackageProof { return PackageProof{p.GetJob(), idIfAny(p.GetBuildId())} }),
		Reproductions: Each(r.GetReproductions(), ofReproduction), Files: Each(r.GetFiles(), OfReleaseFile)}
}

func idIfAny(id uint64) string {
	if id == 0 {
		return ""
	}
	return ID(id)
}

func ofReproduction(r *kilnv1.Reproduction) Reproduction {
	return Reproduction{r.GetJob(), [2]string{r.GetFirstNode(), r.GetSecondNode()}, r.GetDifferenceCount(),
		Each(r.GetDifferences(), func(d *kilnv1.FileDifference) FileDifference {
			return FileDifference{d.GetPath(), d.GetHow(), d.GetSections()}
		})}
}

// OfReleaseFile converts a release's file.
func OfReleaseFile(f *kilnv1.ReleaseFile) ReleaseFile {
	return ReleaseFile{f.GetName(), f.GetSize(), hex.EncodeToString(f.GetSha256()), f.GetJob()}
}
