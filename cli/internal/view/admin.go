package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/cli/internal/term"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Backup is a backup's file in JSON.
type Backup struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

// Pruned is what retention has removed, in JSON.
type Pruned struct {
	Builds int64 `json:"builds"`
	Logs   int64 `json:"logs"`
	Images int64 `json:"images"`
	Blobs  int64 `json:"blobs"`
	Bytes  int64 `json:"bytes"`
}

// Compacted is the database's sizes in JSON.
type Compacted struct {
	BytesBefore int64 `json:"bytes_before"`
	BytesAfter  int64 `json:"bytes_after"`
}

// Check is a check of the store in JSON.
type Check struct {
	Builds       int64    `json:"builds"`
	Logs         int64    `json:"logs"`
	Blobs        int64    `json:"blobs"`
	ProblemCount int64    `json:"problem_count"`
	Problems     []string `json:"problems"`
}

// OfCheck converts a check.
func OfCheck(c *kilnv1.CheckStoreResponse) Check {
	return Check{c.GetBuilds(), c.GetLogs(), c.GetBlobs(), c.GetProblemCount(), append([]string{}, c.GetProblems()...)}
}

// CheckReport writes a check.
func CheckReport(out *term.Stream, c *kilnv1.CheckStoreResponse) {
	count := func(n int64, noun string) string { return english.Plural(int(n), noun, "") }
	verdict := "nothing is wrong."
	for _, problem := range c.GetProblems() {
		out.Linef("%s", term.OneLine(problem, false))
		verdict = count(c.GetProblemCount(), "problem") + ". Building again replaces a damaged file; for anything else, restore a backup."
	}
	out.Linef("Checked %s, %s and %s: %s", count(c.GetBuilds(), "build"), count(c.GetLogs(), "log"), count(c.GetBlobs(), "blob"), verdict)
}

// TrailEvent is an entry of the audit trail in JSON.
type TrailEvent struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	User    string    `json:"user"`
	Token   string    `json:"token"`
	Address string    `json:"address"`
	Action  string    `json:"action"`
	Object  string    `json:"object"`
	Refusal string    `json:"refusal,omitempty"`
}

// OfTrailEvent converts an event.
func OfTrailEvent(e *kilnv1.AuditEvent) TrailEvent {
	return TrailEvent{ID(e.GetId()), timeOf(e.GetTime()), e.GetUser(), e.GetToken(), e.GetAddress(), e.GetAction(), e.GetObject(), e.GetRefusal()}
}

// TrailEvents writes a row for each event.
func TrailEvents(out *term.Stream, events []*kilnv1.AuditEvent) {
	out.Table([]string{"TIME", "USER", "TOKEN", "FROM", "ACTION", "OBJECT"}, Each(events, func(e *kilnv1.AuditEvent) []string {
		action := e.GetAction()
		if e.GetRefusal() != "" {
			action = out.Paint(term.Red, action+" denied")
		}
		return []string{e.GetTime().AsTime().Local().Format(time.DateTime), cmp.Or(e.GetUser(), "(coordinator)"), e.GetToken(), e.GetAddress(),
			action, term.OneLine(e.GetObject(), false)}
	}))
}

func removedParts(b *kilnv1.Build) (parts []string) {
	for _, part := range []struct {
		name    string
		removed bool
	}{{"source", b.GetRemoved().GetSource()}, {"outputs", b.GetRemoved().GetOutputs()}, {"logs", b.GetRemoved().GetLogs()}} {
		if part.removed {
			parts = append(parts, part.name)
		}
	}
	return parts
}

// RemovedParts lists what retention has taken of a build.
func RemovedParts(b *kilnv1.Build) string { return strings.Join(removedParts(b), ", ") }
