// Package blob stores and moves content that is named by its SHA-256.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"sync"
)

// Digest names a blob. The zero Digest names none.
type Digest [sha256.Size]byte

// Sum returns the digest of data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

// Parse reads a digest from a protocol field.
func Parse(field []byte) (Digest, error) {
	if len(field) != len(Digest{}) {
		return Digest{}, fmt.Errorf("a digest has %d bytes, not %d", len(Digest{}), len(field))
	}
	return Digest(field), nil
}

// ParseHex reads a digest as String writes it.
func ParseHex(text string) (Digest, error) {
	field, err := hex.DecodeString(text)
	if err != nil {
		return Digest{}, err
	}
	return Parse(field)
}

// ParseAll reads digests from a repeated protocol field.
func ParseAll(fields [][]byte) ([]Digest, error) {
	digests := make([]Digest, len(fields))
	for i, field := range fields {
		var err error
		if digests[i], err = Parse(field); err != nil {
			return nil, err
		}
	}
	return digests, nil
}

// Fields is the inverse of ParseAll.
func Fields(digests []Digest) [][]byte {
	fields := make([][]byte, len(digests))
	for i, d := range digests {
		fields[i] = d[:]
	}
	return fields
}

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// IsZero reports whether d names no blob.
func (d Digest) IsZero() bool { return d == Digest{} }

// A Source hands out blobs. It need not check them: Copy does.
type Source interface {
	Open(Digest) (content io.ReadCloser, size int64, err error)
}

// MismatchError says that content was not what its digest promised.
type MismatchError struct{ Digest Digest }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("the content of blob %.12s does not match its digest", e.Digest)
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// Hash copies r to w, and returns the digest and size of what passed.
func Hash(w io.Writer, r io.Reader) (Digest, int64, error) {
	buffer, _ := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	size, err := io.CopyBuffer(struct{ io.Writer }{w}, io.TeeReader(r, hash), buffer[:])
	return Digest(hash.Sum(nil)), size, err
}

// Copy writes one blob to w, and fails with a MismatchError if it is damaged.
func Copy(w io.Writer, from Source, d Digest) error {
	content, size, err := from.Open(d)
	if err != nil {
		return err
	}
	defer content.Close()
	return copyChecked(w, content, d, size)
}

func copyChecked(w io.Writer, r io.Reader, want Digest, size int64) error {
	got, copied, err := Hash(w, io.LimitReader(r, size))
	if err == nil && (got != want || copied != size) {
		return &MismatchError{want}
	}
	return err
}
