package advice

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
)

// largestTable bounds what is read of a file that a job has made.
const largestTable = 64 << 20

// object has the symbols of an object file, an archive or a shared library.
type object struct {
	exports, imports map[string]bool
	// private has what it defines for itself alone: static or hidden.
	private map[string]bool
}

// object returns a file's symbols. They are empty if the file cannot be read.
func (a *adviser) object(file string) *object {
	if a.objects[file] == nil {
		o := &object{map[string]bool{}, map[string]bool{}, map[string]bool{}}
		a.objects[file] = o
		a.readBinary(file, func(f *os.File) {
			if path.Ext(file) == ".a" {
				o.readArchive(f)
			} else {
				o.readELF(f, a.isInWorkspace(file))
			}
		})
	}
	return a.objects[file]
}

// readBinary calls read only for an ordinary file.
func (a *adviser) readBinary(file string, read func(*os.File)) {
	onDisk := a.Files.Direct(a.resolve(file))
	if info, err := os.Stat(onDisk); err != nil || !info.Mode().IsRegular() || a.ctx.Err() != nil {
		return
	}
	f, err := os.Open(onDisk)
	if err != nil {
		return
	}
	defer f.Close()
	defer func() { _ = recover() }() // debug/elf may panic on a damaged file, which then is no evidence.
	read(f)
}

func openELF(f *os.File) (*elf.File, bool) {
	parsed, err := elf.NewFile(f)
	for i := 0; err == nil && i < len(parsed.Sections); i++ {
		if s := parsed.Sections[i]; s.Size > largestTable && (s.Type == elf.SHT_SYMTAB || s.Type == elf.SHT_DYNSYM || s.Type == elf.SHT_STRTAB) {
			return nil, false
		}
	}
	return parsed, err == nil
}

func (o *object) readELF(f *os.File, withPrivate bool) {
	parsed, ok := openELF(f)
	if !ok {
		return
	}
	var symbols []elf.Symbol
	if withPrivate || parsed.Type == elf.ET_REL {
		symbols, _ = parsed.Symbols() // It may be stripped.
	}
	dynamic, _ := parsed.DynamicSymbols()
	for _, s := range append(symbols, dynamic...) {
		switch kind := elf.ST_TYPE(s.Info); {
		case kind == elf.STT_FILE || kind == elf.STT_SECTION || s.Name == "":
		case s.Section == elf.SHN_UNDEF:
			o.imports[s.Name] = true
		case elf.ST_BIND(s.Info) == elf.STB_LOCAL:
			o.private[s.Name] = true
		case !s.HasVersion || !s.VersionIndex.IsHidden(): // No new link gets an old version.
			o.exports[s.Name] = true
		}
	}
}

// readArchive reads the index at an archive's start: a count, as many offsets, and as many names.
func (o *object) readArchive(f *os.File) {
	const magic, sizeAt, sizeEnd, headerSize = 8, 48, 58, 60
	header := make([]byte, magic+headerSize)
	if _, err := io.ReadFull(f, header); err != nil || !bytes.HasPrefix(header[magic:], []byte("/ ")) {
		return
	}
	size, _ := strconv.Atoi(strings.TrimSpace(string(header[magic+sizeAt : magic+sizeEnd])))
	index, _ := io.ReadAll(io.LimitReader(f, int64(min(size, largestTable))))
	if len(index) < 4 {
		return
	}
	names := index[min(len(index), 4+4*int(binary.BigEndian.Uint32(index))):]
	for name := range strings.SplitSeq(string(names), "\x00") {
		o.exports[name] = name != ""
	}
}

// mayExport is a quick test for a library outside the workspace, most of which have no such name anywhere.
func (a *adviser) mayExport(file, symbol string) (may bool) {
	if path.Ext(file) == ".a" {
		return true
	}
	a.readBinary(file, func(f *os.File) {
		if parsed, ok := openELF(f); ok && parsed.Section(".dynstr") != nil {
			names, _ := parsed.Section(".dynstr").Data()
			may = bytes.Contains(names, append([]byte(symbol), 0))
		}
	})
	return may
}
