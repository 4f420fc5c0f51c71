// Package spool holds an attempt's output and progress on the agent until the coordinator has them,
// so that neither a slow coordinator nor an absent one holds up a compiler.
package spool

import (
	"crypto/rand"
	"path/filepath"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/mask"
	"github.com/kiln/kiln/internal/logfile"
	"github.com/kiln/kiln/internal/wake"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Spool has one writer, and is safe to read meanwhile.
type Spool struct {
	*logfile.File
	// Mask hides the job's secrets. The spool applies it to progress and tests, and the writer to the log.
	Mask    *mask.Mask
	changed wake.Signal

	mu    sync.Mutex
	state State
}

// State is a spool at one moment.
type State struct {
	Size int64
	// Progress is replaced at each change, and never edited.
	Progress *kilnv1.Result
	// Tests are those that have ended so far. The list only grows.
	Tests []*kilnv1.TestResult
	Ended bool
}

// Create makes a spool in dir, which keeps head and tail of a log past limit.
func Create(dir string, limit int64, secrets *mask.Mask) *Spool {
	return &Spool{File: logfile.Open(filepath.Join(dir, rand.Text()), limit), Mask: secrets}
}

func (s *Spool) Write(p []byte) (int, error) {
	before := s.Size()
	err := s.Append(before, p, false)
	after := s.Size()
	s.update(func() { s.state.Size = after })
	return int(after - before), err
}

// SetProgress publishes a copy of result.
func (s *Spool) SetProgress(result *kilnv1.Result) {
	progress := proto.CloneOf(result)
	s.Mask.Message(progress)
	s.update(func() { s.state.Progress = progress })
}

// AddTests masks and publishes results, which must not change afterwards.
func (s *Spool) AddTests(results []*kilnv1.TestResult) {
	s.Mask.Message(&kilnv1.TestResults{Tests: results})
	s.update(func() { s.state.Tests = append(s.state.Tests, results...) })
}

// End says that nothing more will be written.
func (s *Spool) End() { s.update(func() { s.state.Ended = true }) }

func (s *Spool) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	s.changed.Notify()
}

// State returns the state, and a channel that its next change closes.
func (s *Spool) State() (State, <-chan struct{}) {
	changed := s.changed.Next()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state, changed
}
