package mask

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// FileReveals reports whether a file has anything that would be masked in a log.
func (m *Mask) FileReveals(path string) (bool, error) {
	return m.search(path, func(chunk []byte) bool {
		s := Stream{Mask: m}
		s.advance(chunk, true)
		return s.hasMasked
	})
}

// FileHolds is for large binaries, which have short texts by chance. It reports whether a file has a whole secret, or a whole line of one.
func (m *Mask) FileHolds(path string) (bool, error) {
	const shortest = 6
	return m.search(path, func(chunk []byte) bool {
		return slices.ContainsFunc(m.secrets, func(secret *kilnv1.Variable) bool {
			return slices.ContainsFunc(strings.Split(secret.GetValue(), "\n"), func(line string) bool {
				line = strings.TrimSpace(line)
				return len(line) >= shortest && !strings.HasPrefix(line, "-----") && bytes.Contains(chunk, []byte(line)) // Any program that reads PEM has its frame.
			})
		})
	})
}

// search reads a file in chunks that overlap by more than a secret. Of a symlink, it reads the target's name.
func (m *Mask) search(path string, isIn func(chunk []byte) bool) (bool, error) {
	const chunkBytes = 1 << 20
	if m == nil {
		return false, nil
	}
	info, err := os.Lstat(path)
	if err != nil {
		return false, err
	} else if !info.Mode().IsRegular() {
		target, _ := os.Readlink(path)
		return isIn([]byte(target)), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	chunk := make([]byte, min(info.Size(), chunkBytes))
	for offset := int64(0); offset < info.Size(); offset += chunkBytes - kilnv1.MaxSecretBytes {
		n, err := file.ReadAt(chunk, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		} else if isIn(chunk[:n]) {
			return true, nil
		}
	}
	return false, nil
}
