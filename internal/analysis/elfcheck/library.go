package elfcheck

import (
	"debug/elf"
	"errors"
	"io"
)

// Library is what a shared library offers to the programs that are linked against it, and what it asks for itself.
type Library struct {
	SONAME string
	// Needs has libraries, and their versions as in "libc.so.6 (GLIBC_2.34)".
	Needs    []string
	Versions []string
	Exports  []Export
}

// Export is a symbol that a library defines.
type Export struct {
	Name, Version string
	Type          elf.SymType
	Size          uint64
	// IsWeak is true if others may define it too.
	IsWeak bool
}

// ErrNoLibrary is returned for a file that is not a shared library of one of kiln's architectures.
var ErrNoLibrary = errors.New("not a shared library")

// ReadLibrary reads a file that need not be trusted.
func ReadLibrary(file io.ReaderAt, size int64) (*Library, error) {
	m := openImage(file, size)
	if errors.Is(m.err, errNotELF) {
		return nil, ErrNoLibrary
	}
	o, err := readObject(m)
	if err != nil {
		return nil, err
	} else if !o.isLibrary() {
		return nil, ErrNoLibrary
	}
	library := &Library{SONAME: o.soname, Needs: o.needed}
	for _, need := range o.versionNeeds {
		library.Needs = append(library.Needs, need.library+" ("+need.version+")")
	}
	for _, definition := range o.versions {
		library.Versions = append(library.Versions, definition.version)
	}
	_, err = eachSymbol(m, o, func(s symbol, entry elf.Sym64, isCopied bool) {
		if isExported(entry) && !isCopied && s.name != s.version { // GNU ld makes a symbol of each version.
			library.Exports = append(library.Exports, Export{s.name, s.version, elf.ST_TYPE(entry.Info), entry.Size, elf.ST_BIND(entry.Info) != elf.STB_GLOBAL})
		}
	})
	return library, err
}
