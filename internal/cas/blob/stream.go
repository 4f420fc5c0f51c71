package blob

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A blob stream is one zstd stream of records, each a header and the content.
type header struct {
	Digest Digest
	Size   int64
}

const window = 4 << 20

// Compression is the level at which a sender compresses. A receiver need not know it.
type Compression zstd.EncoderLevel

const (
	// Small is for what may cross a slow link, as a user's tree does.
	Small = Compression(zstd.SpeedDefault)
	// Quick compresses binaries in half the time, and its output is 5% larger.
	Quick = Compression(zstd.SpeedFastest)
)

// Encoders and decoders are pooled, since creating one costs more than compressing a small edit.
var (
	encoders = map[Compression]*sync.Pool{Small: {}, Quick: {}}
	decoders sync.Pool
)

// Send writes the blobs to w as a Small blob stream.
func Send(w io.Writer, from Source, digests []Digest) error { return Small.Send(w, from, digests) }

// Send writes the blobs to w as a blob stream.
func (c Compression) Send(w io.Writer, from Source, digests []Digest) (err error) {
	encoder, pooled := encoders[c].Get().(*zstd.Encoder)
	if !pooled {
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevel(c)),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithEncoderCRC(false))
		if err != nil {
			return err
		}
	}
	defer encoders[c].Put(encoder)
	encoder.Reset(w)
	for _, d := range digests {
		if err := sendOne(encoder, from, d); err != nil {
			return err
		}
	}
	return encoder.Close()
}

func sendOne(w io.Writer, from Source, d Digest) error {
	content, size, err := from.Open(d)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := binary.Write(w, binary.BigEndian, header{d, size}); err != nil {
		return err
	}
	return copyChecked(w, content, d, size)
}

// readStream calls receive for each record, which must consume the content.
func readStream(r io.Reader, receive func(header, io.Reader) error) (err error) {
	decoder, pooled := decoders.Get().(*zstd.Decoder)
	if !pooled {
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(2*window))
		if err != nil {
			return err
		}
	}
	defer decoders.Put(decoder)
	if err := decoder.Reset(r); err != nil {
		return err
	}
	for {
		var h header
		if err := binary.Read(decoder, binary.BigEndian, &h); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if h.Size < 0 {
			return fmt.Errorf("blob %.12s has a negative size", h.Digest)
		}
		if err := receive(h, decoder); err != nil {
			return err
		}
	}
}
