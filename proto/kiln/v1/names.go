// Package kilnv1 is kiln's gRPC API.
package kilnv1

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Protocol is the version of the conversation between agent and coordinator.
const Protocol = 1

// The capabilities that only some agents have. A job that requires one goes only to an agent that reports it.
const (
	// CapModules loads JobSpec.modules. Only a node with a module system has it.
	CapModules = "modules"
	// CapIdentity provides JobSpec.fixed_identity. Only a node with a sandbox has it.
	CapIdentity = "identity"
	// CapImages runs a job in an image. Only a node with a sandbox has it.
	CapImages = "images"
	// CapTests heeds JobSpec.tests, and lets a shell join a job that is running.
	CapTests = "tests"
	// CapRuns takes part in a run. Only a node with a sandbox has it.
	CapRuns = "runs"
	// CapSecrets gives a job its secrets, and masks them. Only a node with a sandbox has it.
	CapSecrets = "secrets"
	// CapPublish collects the files of JobSpec.publish.
	CapPublish = "publish"
)

// The values of Build.origin.
const (
	OriginClient  = "client"
	OriginRetry   = "retry"
	OriginGuard   = "guard"
	OriginPull    = "pull-request"
	OriginBisect  = "bisect"
	OriginRelease = "release"
)

// No user's name has a slash.
const guardPrefix, pullInfix = "guard/", "/pull/"

// GuardOwner owns the builds of a guard's branches and tags.
func GuardOwner(guard string) string { return guardPrefix + guard }

// PullOwner owns the builds of one pull request, which therefore share nothing with any others.
func PullOwner(guard string, number int) string {
	return fmt.Sprint(GuardOwner(guard), pullInfix, number)
}

// IsGuardOwner reports whether an owner's builds are of guarded branches and tags, which everyone may start from.
func IsGuardOwner(owner string) bool {
	return strings.HasPrefix(owner, guardPrefix) && !strings.Contains(owner, pullInfix)
}

// GuardOfOwner returns the name of the guard for which IsGuardOwner is true.
func GuardOfOwner(owner string) (guard string, isGuard bool) {
	return strings.TrimPrefix(owner, guardPrefix), IsGuardOwner(owner)
}

// IsPullOwner reports whether an owner's builds are of a pull request.
func IsPullOwner(owner string) bool {
	return strings.HasPrefix(owner, guardPrefix) && strings.Contains(owner, pullInfix)
}

// ShareOf returns whose share of the farm an owner's jobs count against: a guard's pull requests have one together.
func ShareOf(owner string) string {
	if guard, _, isPull := strings.Cut(owner, pullInfix); isPull {
		return guard + "/pull"
	}
	return owner
}

// MaxEdited is the longest that Source.edited may be.
const MaxEdited = 2000

// The files of a Result's record_tree: a Record, TestResults and CompileCommands.
// GeneratedDir has the generated files that those commands read, below "src" and "build".
const (
	RecordFile   = "record"
	TestsFile    = "tests"
	CommandsFile = "commands"
	GeneratedDir = "generated"
)

// OwnInstall is the name of the Use that a run's node, or a shell on a node, has of a job's own install.
const OwnInstall = "the install"

// OutsidePrefix is the directory of a Result's artifact_tree that has what was installed elsewhere, say in /etc.
const OutsidePrefix = "outside-prefix"

// Word returns the state as users read it: "passed".
func (s State) Word() string { return word(s.String(), "STATE_") }

// Word returns the state as users read it: "reused".
func (s StepState) Word() string { return word(s.String(), "STEP_STATE_") }

// Word returns the state as users read it: "online".
func (s NodeState) Word() string { return word(s.String(), "NODE_STATE_") }

// Word returns the severity as users read it: "error".
func (s Severity) Word() string { return word(s.String(), "SEVERITY_") }

// Word returns the role as users read it: "developer".
func (r Role) Word() string { return word(r.String(), "ROLE_") }

// Word returns the kind as users read it: "branch".
func (k RefKind) Word() string { return word(k.String(), "REF_KIND_") }

// Word returns the kind as users read it: "github".
func (k ForgeKind) Word() string { return word(k.String(), "FORGE_KIND_") }

// Title is like "branch main", and tells a ref from its guard's others.
func (r *GuardRef) Title() string { return r.GetKind().Word() + " " + r.GetName() }

// Purpose completes "the node is".
func (r *Reservation) Purpose() string {
	if r.GetMaintenance() {
		return "in maintenance"
	}
	return "reserved by " + r.GetUser()
}

func word(name, prefix string) string { return strings.ToLower(strings.TrimPrefix(name, prefix)) }

// Pinned returns the image's reference with its digest: "debian:12@sha256:…". It is empty for no image.
func (i *JobImage) Pinned() string { return pinned(i.GetReference(), i.GetDigest()) }

// Pinned returns the reference with its digest.
func (n *ImageName) Pinned() string { return pinned(n.GetReference(), n.GetDigest()) }

func pinned(reference, digest string) string {
	if digest == "" || strings.HasSuffix(reference, "@"+digest) {
		return reference
	}
	return reference + "@" + digest
}

// Title is like "debian:12 + packages".
func (i *Image) Title() string {
	var reference string
	if names := i.GetNames(); len(names) > 0 {
		reference = names[0].GetReference()
	}
	return strings.Join(append([]string{reference}, i.GetSteps()...), " + ")
}

// Size returns the bytes of the image's layers.
func (i *Image) Size() (bytes int64) {
	for _, layer := range i.GetLayers() {
		bytes += layer.GetSize()
	}
	return bytes
}

// Word is the state as users see it.
func (s TestState) Word() string { return word(s.String(), "TEST_STATE_") }

// FailedTests returns the tests that have failed at least once. It leaves out a program if one of its cases has.
func FailedTests(results []*TestResult) (failed []*TestResult) {
	hasFailedCase := map[string]bool{}
	for _, test := range results {
		hasFailedCase[test.GetParent()] = hasFailedCase[test.GetParent()] || test.GetFailedRuns() > 0
	}
	for _, test := range results {
		if test.GetFailedRuns() > 0 && !hasFailedCase[test.GetName()] {
			failed = append(failed, test)
		}
	}
	return failed
}

// SortTests puts results into the order of TestResults.
func SortTests(results []*TestResult) {
	slices.SortFunc(results, func(a, b *TestResult) int {
		return cmp.Or(cmp.Compare(a.GetState(), b.GetState()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// CountTests returns the counts of earlier, which may be nil, with further results added.
func CountTests(earlier *TestSummary, results []*TestResult) *TestSummary {
	counts := map[TestState]int32{}
	for _, result := range results {
		counts[result.GetState()]++
	}
	return &TestSummary{
		Passed: earlier.GetPassed() + counts[TestState_TEST_STATE_PASSED], Failed: earlier.GetFailed() + counts[TestState_TEST_STATE_FAILED],
		Skipped: earlier.GetSkipped() + counts[TestState_TEST_STATE_SKIPPED], Flaky: earlier.GetFlaky() + counts[TestState_TEST_STATE_FLAKY],
	}
}

// PublishDir is the directory among a job's artifacts that has its files for a release.
const PublishDir = "kiln-publish"

// MaxSecretBytes bounds a secret's value. Linux takes no variable of more than twice that.
const MaxSecretBytes = 64 << 10
