package elfcheck

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

const (
	maxSymbols         = 1 << 20
	maxVersionsPerName = 64
	// stbGNUUnique is the binding of a C++ inline function's static variable.
	stbGNUUnique  = elf.STB_LOOS
	dtRelocations = elf.DT_RELA //nolint:misspell // ELF's name for relocations with addends.
	relaSize      = 24
)

// symbol is a name and a version. The version is empty if any will do.
type symbol struct{ name, version string }

type symbolTable struct {
	// imports leaves out weak symbols.
	imports []symbol
	// exports is sorted by name. A name can come several times, in different versions.
	exports []symbol
	bytes   int
}

func readSymbols(m *image, o *object) (*symbolTable, error) {
	table := &symbolTable{}
	bytes, err := eachSymbol(m, o, table.add)
	if err != nil {
		return nil, err
	}
	table.bytes = bytes
	slices.SortFunc(table.exports, func(a, b symbol) int { return strings.Compare(a.name, b.name) })
	return table, nil
}

// eachSymbol visits the symbols that the loader can see. It returns about how much memory it takes to keep them.
func eachSymbol(m *image, o *object, visit func(s symbol, entry elf.Sym64, isCopied bool)) (int, error) {
	count := symbolCount(m)
	if count > maxSymbols {
		return 0, errOversized
	}
	entries := m.bytesAt(m.table(elf.DT_SYMTAB), count*elf.Sym64Size)
	names := string(m.bytesAt(m.table(elf.DT_STRTAB), m.tag(elf.DT_STRSZ)))
	versions, copied := symbolVersions(m, o, count), copiedSymbols(m, o)
	// Linkers let names share their tails, but only a crafted table has much more in names than in bytes.
	allowance := 8*len(names) + 1<<16
	for i := uint64(1); i < count && m.err == nil; i++ {
		entry := decodeSymbol(entries[i*elf.Sym64Size:])
		name, _, ended := strings.Cut(names[min(int(entry.Name), len(names)):], "\x00")
		allowance -= len(name)
		if allowance < 0 {
			return 0, errOversized
		} else if !ended {
			return 0, errTruncated
		}
		if visibility := elf.ST_VISIBILITY(entry.Other); name != "" && visibility != elf.STV_HIDDEN && visibility != elf.STV_INTERNAL {
			visit(symbol{name, versions[i]}, entry, copied[i])
		}
	}
	return len(names) + 2*len(entries), m.err
}

func decodeSymbol(data []byte) elf.Sym64 {
	order := binary.LittleEndian
	return elf.Sym64{Name: order.Uint32(data), Info: data[4], Other: data[5], Shndx: order.Uint16(data[6:]), Size: order.Uint64(data[16:])}
}

// add files a symbol as an export or an import. Its type does not matter: to the loader, an IFUNC or a TLS variable is like any
// other.
func (t *symbolTable) add(s symbol, entry elf.Sym64, isCopied bool) {
	if isExported(entry) && !isCopied {
		t.exports = append(t.exports, s)
	} else if elf.ST_BIND(entry.Info) == elf.STB_GLOBAL {
		t.imports = append(t.imports, s)
	}
}

func isExported(entry elf.Sym64) bool {
	binding := elf.ST_BIND(entry.Info)
	return elf.SectionIndex(entry.Shndx) != elf.SHN_UNDEF && (binding == elf.STB_GLOBAL || binding == elf.STB_WEAK || binding == stbGNUUnique)
}

// symbolCount returns the number of dynamic symbols. It prefers the section header, since a GNU hash table does not give the
// count for a file that exports nothing.
func symbolCount(m *image) uint64 {
	if section, found := m.section(elf.SHT_DYNSYM); found {
		return section.Size / elf.Sym64Size
	}
	if at := m.table(elf.DT_HASH); at != 0 {
		return uint64(record[uint32](m, at+4))
	}
	if at := m.table(elf.DT_GNU_HASH); at != 0 {
		return gnuHashCount(m, at)
	}
	return 0
}

// gnuHashCount follows the last chain to its end, which the lowest bit marks.
func gnuHashCount(m *image, at uint64) uint64 {
	header := record[struct{ Buckets, First, BloomWords, Shift uint32 }](m, at)
	bucketsAt, first := at+16+8*uint64(header.BloomWords), uint64(header.First)
	last := uint64(slices.Max(append(records[uint32](m, bucketsAt, uint64(header.Buckets)), 0)))
	if last < first {
		return first
	}
	chainsAt := bucketsAt + 4*uint64(header.Buckets)
	for last < maxSymbols && m.err == nil && record[uint32](m, chainsAt+4*(last-first))&1 == 0 {
		last++
	}
	return last + 1
}

func symbolVersions(m *image, o *object, count uint64) []string {
	versions, at := make([]string, count), m.table(elf.DT_VERSYM)
	if at == 0 {
		return versions
	}
	byIndex := map[uint16]string{}
	for _, need := range o.versionNeeds {
		byIndex[need.index] = need.version
	}
	for _, definition := range o.versions {
		byIndex[definition.index] = definition.version
	}
	for i, data := 0, m.bytesAt(at, 2*count); 2*i < len(data); i++ {
		versions[i] = byIndex[binary.LittleEndian.Uint16(data[2*i:])&versionMask]
	}
	return versions
}

// copiedSymbols returns the variables that a program seems to define, but copies from a library when it starts.
func copiedSymbols(m *image, o *object) map[uint64]bool {
	if !o.isProgram || m.tag(dtRelocations) == 0 {
		return nil
	}
	// The relative relocations come first, and can be most of a large program.
	size := m.tag(elf.DT_RELASZ)
	skipped := min(m.tag(elf.DT_RELACOUNT), size/relaSize) * relaSize
	copied, copyType := map[uint64]bool{}, architectures[o.arch].copyRelocation
	for data := m.bytesAt(m.table(dtRelocations)+skipped, min(size-skipped, largestTable)); len(data) >= relaSize; data = data[relaSize:] {
		if info := binary.LittleEndian.Uint64(data[8:]); elf.R_TYPE64(info) == copyType {
			copied[uint64(elf.R_SYM64(info))] = true
		}
	}
	return copied
}

// named returns the exports of a name.
func (t *symbolTable) named(name string) []symbol {
	rest := t.from(name)
	count := 0
	for count < min(len(rest), maxVersionsPerName) && rest[count].name == name {
		count++
	}
	return rest[:count]
}

// from returns the exports from name on.
func (t *symbolTable) from(name string) []symbol {
	start, _ := slices.BinarySearchFunc(t.exports, name, func(s symbol, name string) int { return strings.Compare(s.name, name) })
	return t.exports[start:]
}

func (t *symbolTable) provides(wanted symbol) bool {
	return slices.ContainsFunc(t.named(wanted.name), func(s symbol) bool {
		return wanted.version == "" || s.version == "" || s.version == wanted.version
	})
}
