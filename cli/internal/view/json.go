// Package view shows the farm's records: as JSON for programs, and as text for people.
package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"time"
)

// The types in this file are the shapes of --json. Fields may be added, and none may change.

// WriteJSON writes one value.
func WriteJSON[T any](w io.Writer, value T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	escaped := unescapedControl.ReplaceAllFunc(text.Bytes(), func(code []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(code)[0]) })
	_, err := w.Write(workflowCommand.ReplaceAll(escaped, []byte(`$1\u005b`)))
	return err
}

// unescapedControl is valid in JSON, and yet a terminal obeys it.
var unescapedControl = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

// workflowCommand can only be within a string, where GitHub's runner would obey it.
var workflowCommand = regexp.MustCompile(`(#[\pC\pM]*#[\pC\pM]*)\[`)

// Each converts a list, and returns [] rather than null for an empty one.
func Each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// Build is a build in JSON.
type Build struct {
	ID             string    `json:"id"`
	State          string    `json:"state"`
	Owner          string    `json:"owner"`
	Recipe         string    `json:"recipe"`
	RecipeRevision uint32    `json:"recipe_revision,omitempty"`
	Commit         string    `json:"commit,omitempty"`
	Branch         string    `json:"branch,omitempty"`
	Dirty          bool      `json:"dirty"`
	Priority       int32     `json:"priority,omitempty"`
	RetryOf        uint64    `json:"retry_of,omitempty,string"`
	PinnedBy       string    `json:"pinned_by,omitempty"`
	Removed        []string  `json:"removed,omitempty"`
	CreatedAt      time.Time `json:"created_at"`
	FinishedAt     time.Time `json:"finished_at,omitzero"`
	Jobs           []Job     `json:"jobs"`
	Failures       []Failure `json:"failures"`
}

// Job is a job in JSON, with what its last attempt found.
type Job struct {
	Name     string      `json:"name"`
	Target   string      `json:"target"`
	Agent    string      `json:"agent"`
	Arch     string      `json:"arch"`
	Image    string      `json:"image,omitempty"`
	Emulated bool        `json:"emulated,omitempty"`
	State    string      `json:"state"`
	Reason   string      `json:"reason,omitempty"`
	Attempts int         `json:"attempts"`
	Seconds  float64     `json:"seconds"`
	SDKs     []Package   `json:"sdks"`
	Steps    []Step      `json:"steps"`
	Findings []Finding   `json:"findings"`
	Warnings *Warnings   `json:"warnings,omitempty"`
	Tests    *TestCounts `json:"tests,omitempty"`
	// Percent and SecondsLeft are there while the job runs, if an earlier run tells. An overdue job has no SecondsLeft.
	Percent     *int     `json:"percent,omitempty"`
	SecondsLeft *float64 `json:"seconds_left,omitempty"`
	// QueueSeconds come before Seconds.
	QueueSeconds   float64        `json:"queue_seconds"`
	Overhead       *Overhead      `json:"overhead,omitempty"`
	CompilerCache  *CompilerCache `json:"compiler_cache,omitempty"`
	Uses           []Use          `json:"uses,omitempty"`
	Devices        []string       `json:"devices,omitempty"`
	WhyNoSandbox   string         `json:"why_no_sandbox,omitempty"`
	WhyOpenNetwork string         `json:"why_open_network,omitempty"`
	// Nodes are there for a run that has started. Agent is the first of them.
	Nodes []RunNode `json:"nodes,omitempty"`
	Outlook
}

// RunNode is one of a run's nodes, in JSON. Job is the one whose install it has.
type RunNode struct {
	Name    string   `json:"name"`
	Job     string   `json:"job"`
	Arch    string   `json:"arch"`
	Address string   `json:"address,omitempty"`
	Devices []string `json:"devices,omitempty"`
}

// Use is what a job has of another build, in JSON.
type Use struct {
	Name  string `json:"name"`
	Build string `json:"build"`
	Job   string `json:"job"`
}

// Overhead is the part of a job's seconds outside its steps, in JSON.
type Overhead struct {
	SyncSeconds   float64 `json:"sync_seconds"`
	ReuseSeconds  float64 `json:"reuse_seconds"`
	UploadSeconds float64 `json:"upload_seconds"`
}

// CompilerCache is a job's calls of compilers through ccache, in JSON.
type CompilerCache struct {
	Hits        int32 `json:"hits"`
	Misses      int32 `json:"misses"`
	Uncacheable int32 `json:"uncacheable"`
}

// Failure is a root cause in JSON, with all the jobs that it stopped.
type Failure struct {
	Fingerprint string   `json:"fingerprint"`
	Summary     string   `json:"summary"`
	Jobs        []string `json:"jobs"`
	Scope       string   `json:"scope,omitempty"`
}

// Warnings are a job's compiler warnings in JSON.
type Warnings struct {
	Count      int32     `json:"count"`
	SinceBuild uint64    `json:"since_build,omitempty,string"`
	NewCount   int32     `json:"new_count"`
	New        []Warning `json:"new"`
}

// Warning is a compiler's warning in JSON.
type Warning struct {
	File    string `json:"file"`
	Line    int32  `json:"line"`
	Flag    string `json:"flag,omitempty"`
	Message string `json:"message"`
}

// Step is a step in JSON.
type Step struct {
	Name    string  `json:"name"`
	State   string  `json:"state"`
	Seconds float64 `json:"seconds"`
	// Share is the step's part of the job's seconds and queue seconds together, from 0 to 1.
	Share    float64 `json:"share"`
	ExitCode *int32  `json:"exit_code,omitempty"`
	Reason   string  `json:"reason,omitempty"`
}

// Finding is a finding in JSON.
type Finding struct {
	Kind           string   `json:"kind"`
	Severity       string   `json:"severity"`
	Subject        string   `json:"subject"`
	Summary        string   `json:"summary"`
	Remedy         string   `json:"remedy"`
	Fingerprint    string   `json:"fingerprint"`
	File           string   `json:"file,omitempty"`
	Line           int32    `json:"line,omitempty"`
	LogLine        int64    `json:"log_line,omitempty"`
	Evidence       []string `json:"evidence,omitempty"`
	Leads          []string `json:"leads,omitempty"`
	Changes        []string `json:"changes,omitempty"`
	FirstSeenBuild uint64   `json:"first_seen_build,omitempty,string"`
	TimesSeen      int32    `json:"times_seen,omitempty"`
}

// Package is an SDK or a tool in JSON.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Path    string `json:"path"`
}

// Node is a node in JSON.
type Node struct {
	Name        string       `json:"name"`
	State       string       `json:"state"`
	Reason      string       `json:"reason,omitempty"`
	Drained     bool         `json:"drained"`
	Slots       int32        `json:"slots"`
	RunningJobs int32        `json:"running_jobs"`
	SeenAt      time.Time    `json:"seen_at"`
	Reservation *Reservation `json:"reservation,omitempty"`
	Machine
}

// Machine is what an agent finds, in JSON.
type Machine struct {
	Arch           string            `json:"arch"`
	OS             string            `json:"os"`
	Cores          int32             `json:"cores"`
	MemoryBytes    int64             `json:"memory_bytes"`
	Labels         map[string]string `json:"labels"`
	SDKs           []Package         `json:"sdks"`
	Tools          []Package         `json:"tools"`
	GPUs           []Device          `json:"gpus"`
	RDMADevices    []Device          `json:"rdma_devices"`
	Emulates       []string          `json:"emulates"`
	Images         []NodeImage       `json:"images"`
	Modules        bool              `json:"modules"`
	Sandbox        bool              `json:"sandbox"`
	WhyNoSandbox   string            `json:"why_no_sandbox,omitempty"`
	WhyOpenNetwork string            `json:"why_open_network,omitempty"`
	Tracing        string            `json:"tracing,omitempty"`
	WhyNoTracing   string            `json:"why_no_tracing,omitempty"`
	AgentVersion   string            `json:"agent_version"`
	Findings       []Finding         `json:"findings"`
}

// Device is a GPU or an RDMA device in JSON.
type Device struct {
	ID    string   `json:"id"`
	Model string   `json:"model"`
	Paths []string `json:"paths"`
}

// Recipe is a revision of a stored recipe in JSON.
type Recipe struct {
	Name      string    `json:"name"`
	Revision  uint32    `json:"revision"`
	Author    string    `json:"author"`
	CreatedAt time.Time `json:"created_at"`
	Removed   bool      `json:"removed,omitempty"`
	Text      string    `json:"text,omitempty"`
}

// Token is a token in JSON. Its text is there only when it has just been made.
type Token struct {
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Role      string    `json:"role"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Uses      int32     `json:"uses,omitempty"`
	MaxUses   int32     `json:"max_uses,omitempty"`
	Text      string    `json:"token,omitempty"`
}
