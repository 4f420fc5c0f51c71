package mask

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SecretIn returns the name of a secret whose whole value a file has, or "". It does not follow a symlink.
// It overlooks a short value, which a large binary may have by chance.
func (m *Mask) SecretIn(path string) (string, error) {
	const shortest, chunkBytes = 6, 1 << 20
	if m == nil {
		return "", nil
	}
	find := func(text []byte) string {
		for _, secret := range m.secrets {
			if value := strings.TrimSpace(secret.GetValue()); len(value) >= shortest && bytes.Contains(text, []byte(value)) {
				return secret.GetName()
			}
		}
		return ""
	}
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		target, _ := os.Readlink(path)
		return find([]byte(target)), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	chunk := make([]byte, min(info.Size(), chunkBytes))
	for offset := int64(0); offset < info.Size(); offset += chunkBytes - kilnv1.MaxSecretBytes {
		n, err := file.ReadAt(chunk, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		} else if name := find(chunk[:n]); name != "" {
			return name, nil
		}
	}
	return "", nil
}
