package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience only bounds a test that is failing.
const patience = 90 * time.Second

func exitCode(ts *testscript.TestScript, err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

// exits CODE COMMAND... runs a command, which must end with CODE.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if code := exitCode(ts, ts.Exec(args[1], args[2:]...)); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// await PATTERN COMMAND... runs a command until its stdout matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	until(ts, args[0], func() bool {
		_ = ts.Exec(args[1], args[2:]...)
		return pattern.MatchString(ts.ReadFile("stdout"))
	})
}

func until(ts *testscript.TestScript, what string, holds func() bool) {
	deadline, ticks := time.After(patience), time.Tick(30*time.Millisecond)
	for !holds() {
		select {
		case <-ticks:
		case <-deadline:
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

// capture NAME puts the last command's stdout into a variable.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

type jobJSON map[string]json.RawMessage

func printedJobs(ts *testscript.TestScript) []jobJSON {
	var build struct{ Jobs []jobJSON }
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &build))
	return build.Jobs
}

func (j jobJSON) field(name string) string {
	var text string
	if json.Unmarshal(j[name], &text) != nil {
		return string(j[name])
	}
	return text
}

// job NAME FIELD=VALUE... checks a job of the build that was last printed as JSON.
func checkJob(ts *testscript.TestScript, _ bool, args []string) {
	for _, job := range printedJobs(ts) {
		if job.field("name") != args[0] {
			continue
		}
		for _, expectation := range args[1:] {
			if field, want, _ := strings.Cut(expectation, "="); job.field(field) != want {
				ts.Fatalf("%s is %s, want %s", field, job.field(field), want)
			}
		}
		return
	}
	ts.Fatalf("no job is named %s", args[0])
}

// steps NAME=STATE... checks steps of the first job of the build that was last printed as JSON.
func checkSteps(ts *testscript.TestScript, _ bool, args []string) {
	var steps []struct{ Name, State string }
	ts.Check(json.Unmarshal(printedJobs(ts)[0]["steps"], &steps))
	states := " "
	for _, step := range steps {
		states += fmt.Sprintf("%s=%s ", step.Name, step.State)
	}
	for _, want := range args {
		if !strings.Contains(states, " "+want+" ") {
			ts.Fatalf("the steps are%swant %s", states, want)
		}
	}
}

// project NAME makes a checkout of a project in testdata/projects, with any files that the script has for it.
func project(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[0]), os.DirFS(ts.Getenv("PROJECTS")+"/"+args[0])))
	commit(ts, false, args)
}

// commit DIR commits all of a directory, which it first makes a repository if it must.
func commit(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", "-ec", `cd "$1"; git init -q; git add -A; git commit -q --allow-empty -m change`, "sh", args[0]))
}

// replace FILE OLD NEW edits a file. \n in NEW is a newline.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s lacks %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], strings.ReplaceAll(args[2], `\n`, "\n"))), 0o666))
}
