package view

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/testseed"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var subdirectory = Tree{Files: fstest.MapFS{"configure.ac": {}}, Dir: "sub"}

func failedWith(name string, findings ...*kilnv1.Finding) *kilnv1.Job {
	return &kilnv1.Job{Name: name, State: kilnv1.State_STATE_FAILED, Attempts: []*kilnv1.Attempt{{Result: &kilnv1.Result{Findings: findings}}}}
}

func errorAt(file string, line int32, summary string) *kilnv1.Finding {
	return &kilnv1.Finding{Kind: "kind", Severity: finding.Error, File: file, Line: line, Summary: summary, Fingerprint: fmt.Sprint(file, line)}
}

func annotationsOf(jobs ...*kilnv1.Job) []string {
	var out strings.Builder
	Annotations(&out, &kilnv1.Build{Id: 7, Jobs: jobs}, subdirectory)
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

func TestAnnotationsNameOnlyFilesOfTheRepository(t *testing.T) {
	got := annotationsOf(failedWith("j", errorAt("a,b:c.c", 3, "100%\nsure"), errorAt("configure.ac", 0, "s"),
		errorAt("lib/libx.so", 0, "s"), errorAt("/usr/include/x.h", 9, "s"), errorAt("../x.c", 1, "s")))
	want := []string{
		"::error title=kind in j,file=sub/a%2Cb%3Ac.c,line=3::100%25%0Asure",
		"::error title=kind in j,file=sub/configure.ac::s",
		"::error title=kind in j::lib/libx.so: s",
		"::error title=kind in j::/usr/include/x.h:9: s",
		"::error title=kind in j::../x.c:1: s",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnnotationsCoverJobsWithoutFindings(t *testing.T) {
	lost := func(name string) *kilnv1.Job {
		return &kilnv1.Job{Name: name, State: kilnv1.State_STATE_ERRORED, Reason: "disk full"}
	}
	got := annotationsOf(lost("a"), lost("b"), &kilnv1.Job{Name: "c", State: kilnv1.State_STATE_SKIPPED, Reason: "no node"})
	if diff := cmp.Diff([]string{"::error title=a%2C b errored::disk full", "::notice title=c skipped::no node"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnnotationsStayWithinLimits(t *testing.T) {
	var findings []*kilnv1.Finding
	for line := range int32(25) {
		findings = append(findings, errorAt("x.c", line+1, strings.Repeat("é", 5000)))
	}
	got := annotationsOf(failedWith("a", findings...), failedWith("b", errorAt("root.c", 1, "s")))
	if len(got) != 10 || !strings.Contains(got[1], "root.c") || !strings.Contains(got[9], "And 17 more") || len(got[0]) > 4096 {
		t.Errorf("got %.100q", got)
	}
}

func TestJUnitCountsNoVerdictAsAnError(t *testing.T) {
	build := &kilnv1.Build{}
	for state := kilnv1.State_STATE_QUEUED; state <= kilnv1.State_STATE_SKIPPED; state++ {
		build.Jobs = append(build.Jobs, &kilnv1.Job{Name: state.Word(), State: state})
	}
	report, err := JUnit(build, subdirectory, nil, nil)
	if want := `tests="7" failures="1" errors="4" skipped="1"`; err != nil || !strings.Contains(string(report), want) {
		t.Errorf("got %s, %v; want %s", report, err, want)
	}
}

func TestAnyOutputStaysText(t *testing.T) {
	testseed.Default(t)
	pieces := rapid.SampledFrom([]string{"::", "##[", "#", "[", "\\", "\r", "\n", "\x00", "\x1b", "\xff", "\uffff", "\xed\xa0\x80", "]]>", "<", "&", `"`, "x"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		job := failedWith(text, errorAt(text, 1, text))
		report, err := JUnit(&kilnv1.Build{Jobs: []*kilnv1.Job{job}}, subdirectory, map[string][]string{text: {text}}, nil)
		var read junitReport
		if err != nil || xml.Unmarshal(report, &read) != nil || len(read.Suite.Cases) != 1 {
			t.Fatalf("the report is %q, %v", report, err)
		}
		if lines := annotationsOf(job); len(lines) != 1 || strings.Contains(lines[0], "\r") || strings.Contains(lines[0], "##[") {
			t.Fatalf("the annotations are %q", lines)
		}
		var printed strings.Builder
		var decoded string
		text = strings.ToValidUTF8(text, "")
		if WriteJSON(&printed, text) != nil || json.Unmarshal([]byte(printed.String()), &decoded) != nil || decoded != text || strings.Contains(printed.String(), "##[") {
			t.Fatalf("the JSON is %s", &printed)
		}
	})
}
