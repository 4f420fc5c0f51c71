// Package tree is a Merkle tree of files: names as bytes, the executable bit, symlinks, and no times.
package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
)

// Kind is the type of an entry, and its first byte in a directory's blob.
type Kind byte

// The kinds of entry. The zero Kind is an entry that is not there.
const (
	File       Kind = 'f'
	Executable Kind = 'x'
	Symlink    Kind = 'l'
	Directory  Kind = 'd'
)

// IsFile reports whether entries of this kind have content.
func (k Kind) IsFile() bool { return k == File || k == Executable }

// Entry is one name in a directory.
type Entry struct {
	Name   string
	Kind   Kind
	Digest blob.Digest // of a file's content or a directory's blob
	Size   int64       // of a file
	Target string      // of a symlink
}

// Dir is a directory's entries, sorted by name.
type Dir []Entry

// ErrMalformed is returned for a blob that is not a directory, or is one with an unsafe name.
var ErrMalformed = errors.New("malformed directory")

const magic = "kiln tree 1\n"

// Find returns the entry of that name, or the zero Entry.
func (d Dir) Find(name string) Entry {
	i, found := slices.BinarySearchFunc(d, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return Entry{}
	}
	return d[i]
}

// Encode returns the directory's blob.
func (d Dir) Encode() []byte {
	data := append(make([]byte, 0, len(magic)+64*len(d)), magic...)
	for _, e := range d {
		data = append(data, byte(e.Kind))
		data = append(append(data, e.Name...), 0)
		switch e.Kind {
		case File, Executable:
			data = binary.BigEndian.AppendUint64(append(data, e.Digest[:]...), uint64(e.Size))
		case Directory:
			data = append(data, e.Digest[:]...)
		case Symlink:
			data = append(append(data, e.Target...), 0)
		}
	}
	return data
}

// Decode reads a directory's blob. The names that it returns are distinct, and none leads out of the directory.
func Decode(data []byte) (Dir, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return nil, ErrMalformed
	}
	var dir Dir
	for len(rest) > 0 {
		var e Entry
		e, rest, ok = decodeEntry(rest)
		if !ok {
			return nil, ErrMalformed
		}
		if e.Name == "" || e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/") {
			return nil, fmt.Errorf("%w: unsafe name %q", ErrMalformed, e.Name)
		}
		if len(dir) > 0 && dir[len(dir)-1].Name >= e.Name {
			return nil, fmt.Errorf("%w: %q is out of order", ErrMalformed, e.Name)
		}
		dir = append(dir, e)
	}
	return dir, nil
}

func countEntries(data []byte, most int64) (count int64) {
	for rest, ok := bytes.CutPrefix(data, []byte(magic)); ok && len(rest) > 0 && count < most; count++ {
		_, rest, ok = decodeEntry(rest)
	}
	return count
}

func decodeEntry(data []byte) (e Entry, rest []byte, ok bool) {
	const digestSize = len(blob.Digest{})
	name, rest, ok := bytes.Cut(data[1:], []byte{0})
	e = Entry{Name: string(name), Kind: Kind(data[0])}
	switch {
	case ok && e.Kind.IsFile() && len(rest) >= digestSize+8:
		e.Digest, e.Size = blob.Digest(rest), int64(binary.BigEndian.Uint64(rest[digestSize:]))
		return e, rest[digestSize+8:], e.Size >= 0
	case ok && e.Kind == Directory && len(rest) >= digestSize:
		e.Digest = blob.Digest(rest)
		return e, rest[digestSize:], true
	case ok && e.Kind == Symlink:
		target, rest, ok := bytes.Cut(rest, []byte{0})
		e.Target = string(target)
		return e, rest, ok && e.Target != ""
	}
	return e, nil, false
}

// Join returns the path of name in dir, where "" is the top of the tree.
func Join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// Parent returns the directory of a path, which is "" at the top of the tree.
func Parent(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }
