package multinode

import (
	"bytes"
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/testrun"
)

// Output merges what a run's nodes print into one log, line by line. It is safe for concurrent use.
type Output struct {
	mu   sync.Mutex
	log  *joblog.Log
	tail testrun.Tail
	// err is the first error in writing the log.
	err error
}

// NewOutput returns an Output, which must be the log's only writer while it is in use.
func NewOutput(log *joblog.Log) *Output { return &Output{log: log} }

// Notef adds a line of kiln's own.
func (o *Output) Notef(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log.Notef(format, args...)
}

// TakeTail returns the end of what the nodes have printed since the last call.
func (o *Output) TakeTail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.tail.Take()
}

// From returns a writer for one process, which puts the node's name before each line.
func (o *Output) From(node string) *NodeOutput {
	return &NodeOutput{output: o, prefix: fmt.Sprintf("[%s] ", node)}
}

// NodeOutput holds the start of a line back for a moment, so that other processes' lines do not cut it in two.
type NodeOutput struct {
	output  *Output
	prefix  string
	partial []byte
	timer   *time.Timer
}

func (n *NodeOutput) Write(p []byte) (int, error) {
	const longestLine, longestWait = 64 << 10, time.Second
	n.output.mu.Lock()
	defer n.output.mu.Unlock()
	n.partial = append(n.partial, p...)
	if whole := bytes.LastIndexByte(n.partial, '\n') + 1; whole > 0 || len(n.partial) > longestLine {
		n.pass(cmp.Or(whole, len(n.partial)))
	}
	if len(n.partial) > 0 && n.timer == nil {
		n.timer = time.AfterFunc(longestWait, n.Flush)
	}
	return len(p), n.output.err
}

// Flush ends the line that has been begun, if any.
func (n *NodeOutput) Flush() {
	n.output.mu.Lock()
	defer n.output.mu.Unlock()
	n.pass(len(n.partial))
}

// pass writes the first count bytes that are held, as whole lines.
func (n *NodeOutput) pass(count int) {
	if n.timer != nil {
		n.timer.Stop()
	}
	lines := n.partial[:count:count]
	n.partial, n.timer = bytes.Clone(n.partial[count:]), nil
	if count == 0 {
		return
	} else if lines[count-1] != '\n' {
		lines = append(lines, '\n')
	}
	var marked []byte
	for line := range bytes.Lines(lines) {
		marked = append(append(marked, n.prefix...), line...)
	}
	_, _ = n.output.tail.Write(marked)
	n.output.err = cmp.Or(n.output.err, n.output.log.WriteMarked(marked, lines))
}
