package logtext

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const sampleBytes = 128 << 10

// Read decodes a log and calls emit for each line. A second goroutine prepares the lines, which is a third of the work of a
// diagnosis.
func Read(r io.Reader, emit func(Line)) error {
	text, width, err := open(r)
	if err != nil {
		return err
	}
	const batches = 4
	full, empty := make(chan []Line, batches), make(chan []Line, batches)
	for range batches {
		empty <- nil
	}
	go func() {
		defer close(full)
		err = split(text, &Splitter{width: width}, empty, full)
	}()
	for batch := range full {
		for _, line := range batch {
			emit(line)
		}
		empty <- batch[:0]
	}
	return err
}

func split(r io.Reader, s *Splitter, empty <-chan []Line, full chan<- []Line) error {
	var batch []Line
	collect := func(line Line) { batch = append(batch, line) }
	buffer := make([]byte, sampleBytes)
	for {
		n, err := r.Read(buffer)
		batch = <-empty
		s.Write(buffer[:n], collect)
		if errors.Is(err, io.EOF) {
			s.Peek(collect)
			full <- batch
			return nil
		}
		if err != nil {
			return err
		}
		full <- batch
	}
}

// open undoes gzip, UTF-16 and lines that end in CR, and finds where the log was wrapped.
func open(r io.Reader) (text io.Reader, width widths, err error) {
	log, start, err := sample(r)
	if err == nil && bytes.HasPrefix(start, []byte("\x1f\x8b\x08")) {
		unzipped, zipErr := gzip.NewReader(log)
		if zipErr != nil {
			return nil, widths{}, fmt.Errorf("gzip: %w", zipErr)
		}
		log, start, err = sample(truncatedReader{unzipped})
	}
	if err == nil {
		err = rejectUnsupportedFormat(start)
	}
	if err == nil && (bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))) {
		log, start, err = sample(transform.NewReader(log, unicode.BOMOverride(transform.Nop)))
	}
	if err == nil && endsLinesByReturn(start) {
		log, start, err = sample(returnsAsNewlines{log})
	}
	return log, findWidths(start), err
}

func sample(r io.Reader) (io.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, sampleBytes)
	start, err := buffered.Peek(sampleBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, start, err
}

// truncatedReader treats a truncated archive as complete, since the log of a killed job is still worth reading.
type truncatedReader struct{ io.Reader }

func (c truncatedReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}
