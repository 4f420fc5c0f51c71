package elfcheck

import (
	"bytes"
	"debug/elf"
	"strings"
)

const (
	maxNeeds    = 1024
	maxVersions = 4096
	// maxNameBytes bounds what is kept of each file.
	maxNameBytes = 128 << 10
	// versionMask drops the bit that hides a version from the static linker.
	versionMask = 0x7fff
)

// object is an ELF file's header and dynamic section, without its symbols.
type object struct {
	// path is absolute. name is relative to the tree, and empty for a file outside it.
	path, name string
	arch       string
	machine    elf.Machine
	kind       elf.Type

	isDynamic, isProgram bool
	// hasWrongArch is true once the file has been reported for having the wrong architecture.
	hasWrongArch bool

	soname  string
	needed  []string
	runPath []string
	// passesOnRunPath is true for DT_RPATH, which also serves the needs of what the file loads.
	passesOnRunPath bool
	versionNeeds    []versionNeed
	versions        []versionDefinition
}

type versionNeed struct {
	library, version string
	index            uint16
	isWeak           bool
}

type versionDefinition struct {
	version string
	index   uint16
}

func readObject(m *image) (*object, error) {
	o := &object{arch: m.arch(), machine: elf.Machine(m.header.Machine), kind: elf.Type(m.header.Type), isDynamic: len(m.dynamic) > 0}
	names := &nameReader{image: m, start: m.table(elf.DT_STRTAB), size: m.tag(elf.DT_STRSZ)}
	if offset := m.tag(elf.DT_SONAME); offset != 0 {
		o.soname = names.at(offset)
	}
	for _, entry := range m.dynamic {
		if elf.DynTag(entry.Tag) == elf.DT_NEEDED && m.err == nil {
			o.needed = append(o.needed, names.at(entry.Val))
		}
	}
	if len(o.needed) > maxNeeds {
		m.fail(errOversized)
	}
	if offset := m.tag(elf.DT_RUNPATH); offset != 0 {
		o.runPath = splitRunPath(names.at(offset))
	} else if offset := m.tag(elf.DT_RPATH); offset != 0 {
		o.runPath, o.passesOnRunPath = splitRunPath(names.at(offset)), true
	}
	_, hasInterpreter := m.segment(elf.PT_INTERP)
	isPIE := elf.DynFlag1(m.tag(elf.DT_FLAGS_1))&elf.DF_1_PIE != 0
	o.isProgram = o.kind == elf.ET_EXEC || isPIE || hasInterpreter && o.soname == "" // libc has an interpreter too.
	o.versionNeeds, o.versions = readVersionNeeds(m, names), readVersions(m, names)
	return o, m.err
}

func splitRunPath(list string) []string {
	dirs := strings.FieldsFunc(list, func(r rune) bool { return r == ':' })
	return dirs[:min(len(dirs), maxNeeds)]
}

// nameReader takes single names from the string table, which can be megabytes long.
type nameReader struct {
	*image
	start, size, spent uint64
}

func (r *nameReader) at(offset uint64) string {
	for length := uint64(128); offset < r.size && length <= maxNameBytes && r.err == nil; length *= 4 {
		if name, _, ended := bytes.Cut(r.bytesAt(r.start+offset, min(length, r.size-offset)), []byte{0}); ended {
			r.spent += uint64(len(name)) + 16
			if r.spent > maxNameBytes {
				r.fail(errOversized)
			}
			return string(name)
		}
	}
	r.fail(errTruncated)
	return ""
}

// The records of DT_VERNEED and DT_VERDEF. Each is linked to the next by its distance.
type (
	verneed struct {
		Version, Count  uint16
		File, Aux, Next uint32
	}
	vernaux struct {
		Hash         uint32
		Flags, Index uint16
		Name, Next   uint32
	}
	verdef struct {
		Version, Flags, Index, Count uint16
		Hash, Aux, Next              uint32
	}
)

func readVersionNeeds(m *image, names *nameReader) (needs []versionNeed) {
	for at, more := m.table(elf.DT_VERNEED), true; at != 0 && more && m.err == nil; {
		file := record[verneed](m, at)
		library := names.at(uint64(file.File))
		for i, auxAt := uint16(0), at+uint64(file.Aux); i < file.Count && m.err == nil; i++ {
			aux := record[vernaux](m, auxAt)
			isWeak := elf.DynamicVersionFlag(aux.Flags)&elf.VER_FLG_WEAK != 0
			needs = append(needs, versionNeed{library, names.at(uint64(aux.Name)), aux.Index & versionMask, isWeak})
			auxAt += uint64(aux.Next)
		}
		at, more = at+uint64(file.Next), file.Next != 0
	}
	return needs
}

func readVersions(m *image, names *nameReader) (versions []versionDefinition) {
	for at, n := m.table(elf.DT_VERDEF), 0; at != 0 && n < maxVersions && m.err == nil; n++ {
		definition := record[verdef](m, at)
		if elf.DynamicVersionFlag(definition.Flags)&elf.VER_FLG_BASE == 0 {
			name := names.at(uint64(record[uint32](m, at+uint64(definition.Aux))))
			versions = append(versions, versionDefinition{name, definition.Index & versionMask})
		}
		if definition.Next == 0 {
			break
		}
		at += uint64(definition.Next)
	}
	return versions
}

func (o *object) isLibrary() bool { return o.isDynamic && o.kind == elf.ET_DYN }

// lacks reports whether the loader would refuse the library because a version is missing. The loader accepts a library that has
// no versions at all.
func (o *object) lacks(need versionNeed) bool {
	for _, definition := range o.versions {
		if definition.version == need.version {
			return false
		}
	}
	return len(o.versions) > 0 && !need.isWeak
}

// label is the file as findings name it.
func (o *object) label() string {
	if o.name != "" {
		return o.name
	}
	return o.path
}
