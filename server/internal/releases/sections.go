package releases

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"hash"
	"io"
	"maps"
	"os"
	"slices"
)

// differingSections names the sections in which two ELF files differ. It returns nil for other kinds of file.
func differingSections(firstPath, secondPath string) []string {
	const maxNamed = 16
	first, second := sectionDigests(firstPath), sectionDigests(secondPath)
	if first == nil || second == nil {
		return nil
	}
	differing := maps.Clone(first)
	maps.Copy(differing, second)
	maps.DeleteFunc(differing, func(name, _ string) bool { return first[name] == second[name] })
	names := slices.Sorted(maps.Keys(differing))
	return names[:min(len(names), maxNamed)]
}

// sectionDigests hashes the raw bytes of each section. It never decompresses one.
func sectionDigests(path string) (digests map[string]string) {
	defer func() {
		if recover() != nil { // Package elf may panic on a malformed file.
			digests = nil
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	parsed, err := elf.NewFile(file)
	info, statErr := file.Stat()
	if err != nil || statErr != nil {
		return nil
	}
	sums, unread := map[string]hash.Hash{}, info.Size() // Sections that overlap could make a small file endless.
	for _, section := range parsed.Sections {
		name := text(fmt.Sprintf("%.60s", section.Name))
		if sums[name] == nil {
			sums[name] = sha256.New()
		}
		fmt.Fprintln(sums[name], section.Size)
		if section.Type != elf.SHT_NOBITS {
			read, _ := io.Copy(sums[name], io.NewSectionReader(file, int64(section.Offset), min(unread, int64(section.FileSize))))
			unread -= read
		}
	}
	digests = map[string]string{}
	for name, sum := range sums {
		digests[name] = string(sum.Sum(nil))
	}
	return digests
}
