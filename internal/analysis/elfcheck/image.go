package elfcheck

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// The largest real libraries have tables of some 20 MiB.
const (
	largestTable   = 64 << 20
	largestHeaders = 1 << 20
)

var (
	errNotELF    = errors.New("not an ELF file")
	errTruncated = errors.New("a table lies outside the file")
	errOversized = errors.New("a table is implausibly large")
)

// image reads an ELF file as the loader does, from its segments. elf.File will not do for untrusted
// input: it inflates compressed sections, and copies each name however many of them overlap.
//
// The first failure stays in err, and every read after it gives zeros.
type image struct {
	source   io.ReaderAt
	size     uint64
	err      error
	header   elf.Header64
	segments []elf.Prog64
	sections []elf.Section64
	dynamic  []elf.Dyn64
}

func openImage(source io.ReaderAt, size int64) *image {
	m := &image{source: source, size: uint64(size)}
	start := m.bytesAt(0, uint64(binary.Size(m.header)))
	if !bytes.HasPrefix(start, []byte(elf.ELFMAG)) {
		m.err = errNotELF
		return m
	}
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(start[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	_, m.err = binary.Decode(start, order, &m.header) // Up to the machine, a 32-bit header is the same.
	if m.arch() != "" && m.isLinked() {
		m.readHeaders()
	}
	return m
}

// arch is empty for all but kiln's architectures: GPU code, BPF and most firmware.
func (m *image) arch() string {
	if elf.Class(m.header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(m.header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return ""
	}
	if abi := elf.OSABI(m.header.Ident[elf.EI_OSABI]); abi != elf.ELFOSABI_NONE && abi != elf.ELFOSABI_LINUX {
		return ""
	}
	for name, arch := range architectures {
		if arch.machine == elf.Machine(m.header.Machine) {
			return name
		}
	}
	return ""
}

func (m *image) isLinked() bool {
	return elf.Type(m.header.Type) == elf.ET_DYN || elf.Type(m.header.Type) == elf.ET_EXEC
}

func (m *image) readHeaders() {
	m.segments = records[elf.Prog64](m, m.header.Phoff, uint64(min(m.header.Phnum, 256)))
	// The loader needs no sections, so a file whose section table was cut off is sound.
	optional := *m
	m.sections = records[elf.Section64](&optional, m.header.Shoff, uint64(m.header.Shnum))
	segment, found := m.segment(elf.PT_DYNAMIC)
	if !found || m.isDebugInfo() {
		return
	}
	entries := records[elf.Dyn64](m, segment.Off, segment.Filesz/16)
	if end := slices.IndexFunc(entries, func(d elf.Dyn64) bool { return elf.DynTag(d.Tag) == elf.DT_NULL }); end >= 0 {
		entries = entries[:end]
	}
	m.dynamic = entries
}

// isDebugInfo recognises a separate debug file, which keeps the headers of its original but not their content.
func (m *image) isDebugInfo() bool {
	segment, found := m.segment(elf.PT_DYNAMIC)
	_, hasContent := m.section(elf.SHT_DYNAMIC)
	return found && !hasContent && slices.ContainsFunc(m.sections, func(s elf.Section64) bool {
		return elf.SectionType(s.Type) == elf.SHT_NOBITS && s.Addr == segment.Vaddr
	})
}

func (m *image) segment(kind elf.ProgType) (elf.Prog64, bool) {
	for _, segment := range m.segments {
		if elf.ProgType(segment.Type) == kind {
			return segment, true
		}
	}
	return elf.Prog64{}, false
}

func (m *image) section(kind elf.SectionType) (elf.Section64, bool) {
	for _, section := range m.sections {
		if elf.SectionType(section.Type) == kind {
			return section, true
		}
	}
	return elf.Section64{}, false
}

// tag returns the value of a dynamic entry, or 0.
func (m *image) tag(tag elf.DynTag) uint64 {
	for _, entry := range m.dynamic {
		if elf.DynTag(entry.Tag) == tag {
			return entry.Val
		}
	}
	return 0
}

// table returns where in the file the table lies whose address a dynamic entry holds, or 0 if there is none.
func (m *image) table(tag elf.DynTag) uint64 {
	address := m.tag(tag)
	if address == 0 {
		return 0
	}
	for _, s := range m.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && address >= s.Vaddr && address-s.Vaddr <= s.Filesz {
			return s.Off + address - s.Vaddr
		}
	}
	m.fail(errTruncated)
	return 0
}

func (m *image) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

func (m *image) bytesAt(offset, length uint64) []byte {
	if length > largestTable {
		m.fail(errOversized)
	} else if offset > m.size || length > m.size-offset {
		m.fail(errTruncated)
	}
	if m.err != nil || length == 0 {
		return nil
	}
	data := make([]byte, length)
	if n, err := m.source.ReadAt(data, int64(offset)); n < len(data) {
		m.fail(err)
		return nil
	}
	return data
}

// records reads a short array of fixed-size structures.
func records[T any](m *image, offset, count uint64) []T {
	var one T
	size := uint64(binary.Size(one))
	if count > largestHeaders/size {
		m.fail(errOversized)
	}
	data := m.bytesAt(offset, count*size)
	if data == nil {
		return nil
	}
	all := make([]T, count)
	_, m.err = binary.Decode(data, binary.LittleEndian, all)
	return all
}

func record[T any](m *image, offset uint64) (one T) {
	if all := records[T](m, offset, 1); all != nil {
		return all[0]
	}
	return one
}
