package nodefiles

import (
	"bytes"
	"encoding/binary"
	"os"

	"github.com/kiln/kiln/internal/cas/blob"
)

// readLoaderCache returns a function that digests the paths which glibc's ld.so.cache has for a library's name.
// If the cache is not in the form that glibc has written since 2.2, every name depends on all of it.
func readLoaderCache(path string) func(name string) blob.Digest {
	// The file has a header, and then entries that each hold the offsets of a name and a path. An older format may precede it.
	const magic, countAt, headerSize, entrySize, nameAt, pathAt = "glibc-ld.so.cache1.1", 20, 48, 24, 4, 8
	whole, _ := os.ReadFile(path) // musl has none.
	start := bytes.Index(whole, []byte(magic))
	if start < 0 || len(whole) < start+headerSize {
		digest := blob.Sum(whole)
		return func(string) blob.Digest { return digest }
	}
	cache := whole[start:]
	text := func(offset []byte) []byte {
		text, _, _ := bytes.Cut(cache[min(len(cache), int(binary.NativeEndian.Uint32(offset))):], []byte{0})
		return text
	}
	paths, entries := map[string][]byte{}, cache[headerSize:]
	for count := binary.NativeEndian.Uint32(cache[countAt:]); count > 0 && len(entries) >= entrySize; count-- {
		name := string(text(entries[nameAt:]))
		paths[name], entries = append(append(paths[name], text(entries[pathAt:])...), 0), entries[entrySize:]
	}
	return func(name string) blob.Digest { return blob.Sum(paths[name]) }
}
