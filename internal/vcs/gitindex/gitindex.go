// Package gitindex writes git's index file, in versions 2 and 3. gitformat-index(5) describes it.
package gitindex

import (
	"bytes"
	"cmp"
	"crypto/sha1" //nolint:gosec // It is git's checksum.
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"
)

// Hash is the function that a repository names its objects by.
type Hash int

// The value of a Hash is its size in bytes.
const (
	SHA1   Hash = sha1.Size
	SHA256 Hash = sha256.Size
)

// HashOf tells the hash from an object's hexadecimal name. With no name it is git's default.
func HashOf(id string) Hash {
	if len(id) == 2*sha256.Size {
		return SHA256
	}
	return SHA1
}

// Sum hashes data.
func (h Hash) Sum(data []byte) []byte {
	if h == SHA256 {
		sum := sha256.Sum256(data)
		return sum[:]
	}
	sum := sha1.Sum(data) //nolint:gosec // As above.
	return sum[:]
}

// Entry is a file of the index, or one side of a file in conflict.
type Entry struct {
	Path string
	Mode uint32
	// Object is hexadecimal.
	Object string
	// Stage is 0 unless the file is in conflict.
	Stage uint16
	// AssumeUnchanged and SkipWorktree both keep git from looking at the file. IntentToAdd is `git add -N`.
	AssumeUnchanged, SkipWorktree, IntentToAdd bool
}

const (
	magic      = "DIRC"
	headerSize = 12
	// These are offsets in an entry.
	mtimeAt, modeAt, sizeAt, objectAt = 8, 24, 36, 40

	assumeUnchangedFlag, extendedFlag, stageShift, longestName = 0x8000, 0x4000, 12, 0xfff
	skipWorktreeFlag, intentToAddFlag                          = 0x4000, 0x2000
)

// Encode returns an index that knows nothing yet of the files' times and sizes.
func Encode(hash Hash, entries []Entry) []byte {
	entries = slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Stage, b.Stage)) })
	version := uint32(2)
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.extendedFlags() != 0 }) {
		version = 3
	}
	data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte(magic), version), uint32(len(entries)))
	for _, entry := range entries {
		data = append(data, entry.encode(hash)...)
	}
	return append(data, hash.Sum(data)...)
}

func (e Entry) extendedFlags() uint16 {
	return flagIf(e.SkipWorktree, skipWorktreeFlag) | flagIf(e.IntentToAdd, intentToAddFlag)
}

func flagIf(set bool, flag uint16) uint16 {
	if set {
		return flag
	}
	return 0
}

func (e Entry) encode(hash Hash) []byte {
	data := make([]byte, objectAt+hash)
	binary.BigEndian.PutUint32(data[modeAt:], e.Mode)
	object, _ := hex.DecodeString(e.Object) // git has printed it.
	copy(data[objectAt:], object)
	extended := e.extendedFlags()
	data = binary.BigEndian.AppendUint16(data,
		flagIf(e.AssumeUnchanged, assumeUnchangedFlag)|flagIf(extended != 0, extendedFlag)|e.Stage<<stageShift|uint16(min(len(e.Path), longestName)))
	if extended != 0 {
		data = binary.BigEndian.AppendUint16(data, extended)
	}
	data = append(data, e.Path...)
	return append(data, make([]byte, padded(len(data))-len(data))...)
}

// padded returns the size of an entry with the one to eight NULs that end it.
func padded(size int) int { return (size + 8) &^ 7 }

// WithStat returns an index with the modification times and sizes that stat reports.
// An index that is of another version, or malformed, comes back as it is.
func WithStat(hash Hash, index []byte, stat func(path string) (mtime time.Time, size int64, exists bool)) []byte {
	if len(index) < headerSize+int(hash) || string(index[:len(magic)]) != magic || binary.BigEndian.Uint32(index[len(magic):]) > 3 {
		return index
	}
	data := bytes.Clone(index[:len(index)-int(hash)])
	rest, flagsAt := data[headerSize:], objectAt+int(hash)
	for range binary.BigEndian.Uint32(data[headerSize-4:]) {
		nameAt := flagsAt + 2
		if len(rest) >= nameAt && binary.BigEndian.Uint16(rest[flagsAt:])&extendedFlag != 0 {
			nameAt += 2
		}
		name, _, ended := bytes.Cut(rest[min(nameAt, len(rest)):], []byte{0})
		if !ended || padded(nameAt+len(name)) > len(rest) {
			return index
		}
		if mtime, size, exists := stat(string(name)); exists {
			binary.BigEndian.PutUint32(rest[mtimeAt:], uint32(mtime.Unix()))
			binary.BigEndian.PutUint32(rest[mtimeAt+4:], uint32(mtime.Nanosecond()))
			binary.BigEndian.PutUint32(rest[sizeAt:], uint32(size))
		}
		rest = rest[padded(nameAt+len(name)):]
	}
	return append(data, hash.Sum(data)...)
}
