// Package logview reads a log by its lines, in memory that does not grow with the log.
package logview

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
)

const (
	// stride is the number of lines between two marks of an index.
	stride = 1000
	// widest is how much of one line is read.
	widest = 16 << 10
)

// Source returns the bytes of a log from an offset on, a piece at each call of next, and then io.EOF.
// Where a log is past its limit, the offset of a piece jumps ahead.
type Source func(offset int64) (next func() (offset int64, data []byte, err error), stop func())

// Index knows where the lines of one log start. The zero value is ready, and safe for concurrent use.
type Index struct {
	mu sync.Mutex
	// marks has the offsets of line stride+1, 2*stride+1, and so on.
	marks    []int64
	end      int64
	newlines int
	// open is true if the last line has no newline yet.
	open bool
}

// Log is a log as far as it has been written.
type Log struct {
	// Lines counts a last one that is not complete.
	Lines  int
	source Source
	marks  []int64
}

// Open reads what the log has gained since the last call.
func (x *Index) Open(source Source) (Log, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	next, stop := source(x.end)
	defer stop()
	for {
		offset, data, err := next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Log{}, err
		}
		x.add(offset, data)
	}
	log := Log{x.newlines, source, x.marks}
	if x.open {
		log.Lines++
	}
	return log, nil
}

func (x *Index) add(offset int64, data []byte) {
	x.end = offset
	for line := range bytes.Lines(data) {
		x.end += int64(len(line))
		if x.open = line[len(line)-1] != '\n'; x.open {
			continue
		}
		x.newlines++
		if x.newlines%stride == 0 {
			x.marks = append(x.marks, x.end)
		}
	}
}

// startOf returns the offset of line mark*stride+1.
func (l Log) startOf(mark int) int64 {
	if mark == 0 {
		return 0
	}
	return l.marks[mark-1]
}

// LineAt returns the number of the line that holds an offset.
func (l Log) LineAt(offset int64) (int, error) {
	mark, _ := slices.BinarySearch(l.marks, offset+1)
	next, stop := l.source(l.startOf(mark))
	defer stop()
	for line := mark*stride + 1; ; {
		start, data, err := next()
		if errors.Is(err, io.EOF) || err == nil && start >= offset {
			return max(1, min(line, l.Lines)), nil
		} else if err != nil {
			return 0, err
		}
		line += bytes.Count(data[:min(int64(len(data)), offset-start)], []byte("\n"))
	}
}

// scan visits the lines from one on, until visit returns false. A line is only valid during its visit.
func (l Log) scan(from int, visit func(number int, line []byte, cut bool) bool) error {
	mark := min((max(from, 1)-1)/stride, len(l.marks))
	next, stop := l.source(l.startOf(mark))
	defer stop()
	reader := bufio.NewReaderSize(&pieces{next: next}, widest)
	for number := mark*stride + 1; number <= l.Lines; number++ {
		line, cut, err := reader.ReadLine()
		if err == nil && number >= from && !visit(number, line, cut) {
			return nil
		}
		for cut && err == nil {
			_, cut, err = reader.ReadLine()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

type pieces struct {
	next func() (int64, []byte, error)
	rest []byte
	err  error
}

func (p *pieces) Read(into []byte) (int, error) {
	for len(p.rest) == 0 && p.err == nil {
		_, p.rest, p.err = p.next()
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	if n > 0 {
		return n, nil
	}
	return 0, p.err
}
