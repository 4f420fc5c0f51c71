package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
)

// An outcome is what must not depend on earlier builds.
type outcome struct {
	Verdict string
	// Installed has each file's kind and the digest of its content.
	Installed map[string]string
	// Warnings are counted only in a build that passes, since a failed make stops wherever it happens to be.
	Warnings int
}

// built is a finished build of one job.
type built struct {
	outcome
	owner user
	id    string
	steps []struct{ Name, State, Reason string }
	// printed is the output of `kiln build --json`.
	printed []byte
}

// installedDir is where the last build's files are. It is always the same, since .la files name it.
const installedDir = "installed/default"

// build builds a tree, and downloads what that has installed.
func (u user) build(ts *testscript.TestScript, tree string, flags ...string) built {
	printed := u.run(ts, append([]string{"build", tree, "--json"}, flags...)...)
	var build struct {
		ID, State string
		Jobs      []struct {
			Steps    []struct{ Name, State, Reason string }
			Warnings struct{ Count int }
		}
	}
	ts.Check(json.Unmarshal(printed, &build))
	job := build.Jobs[0]
	result := outcome{Verdict: build.State, Installed: u.download(ts, build.ID)}
	if build.State == "passed" {
		result.Warnings = job.Warnings.Count
	}
	for _, step := range job.Steps {
		if step.State == "failed" {
			result.Verdict += " in " + step.Name
		}
	}
	return built{result, u, build.ID, job.Steps, printed}
}

func (u user) download(ts *testscript.TestScript, id string) map[string]string {
	ts.Check(os.RemoveAll(ts.MkAbs("installed")))
	u.run(ts, "get", id, "-o", "installed")
	ts.Check(os.MkdirAll(ts.MkAbs(installedDir), 0o777)) // A failed build may have nothing.
	digests := map[string]string{}
	for name, f := range readTree(ts, ts.MkAbs(installedDir)) {
		// The logs of a failed configure hold times, and env.sh holds a digest of all the rest.
		if !strings.HasPrefix(name, "artifacts/") && name != "env.sh" {
			digests[name] = fmt.Sprintf("%s%.8x", f.mark, sha256.Sum256([]byte(f.content)))
		}
	}
	return digests
}

func (b built) log(ts *testscript.TestScript) []byte { return b.owner.run(ts, "logs", b.id) }

// differenceFrom describes how a warm build differs from a clean one, if it does.
func (b built) differenceFrom(ts *testscript.TestScript, clean outcome) string {
	diff := cmp.Diff(clean, b.outcome)
	if diff == "" {
		return ""
	}
	return fmt.Sprintf("-clean +warm:\n%s\nThe warm build's steps: %v\nIts log:\n%s", diff, b.steps, b.log(ts))
}
