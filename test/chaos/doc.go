// Package chaos runs builds on a farm of real processes while it kills, pauses and disconnects them, and then judges the history.
//
// A seed decides the builds and the faults, though not their timing. docs/faults.md has the command for a long run.
package chaos
