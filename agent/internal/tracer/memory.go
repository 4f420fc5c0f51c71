package tracer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// chunkSize divides every page size, so a chunk is either readable as a whole or not at all.
const chunkSize = 1024

// memory reads the memory of a stopped thread. It caches the last chunk, since a command's arguments are adjacent.
type memory struct {
	thread int
	// refused is set when the kernel denies the tracer access. It is not set for a bad address, which is the traced program's fault.
	refused bool

	chunkAt uint64
	chunk   [chunkSize]byte
}

func (m *memory) reset(thread int) { m.thread, m.refused, m.chunkAt = thread, false, 0 }

// from returns the bytes from an address to the end of its chunk, or none.
func (m *memory) from(address uint64) []byte {
	start := address &^ (chunkSize - 1)
	if start == 0 {
		return nil
	}
	if start != m.chunkAt {
		m.chunkAt = 0
		if m.transfer(unix.SYS_PROCESS_VM_READV, start, m.chunk[:]) != nil {
			return nil
		}
		m.chunkAt = start
	}
	return m.chunk[address-start:]
}

// transfer uses a raw system call to bypass Go's scheduler. The call does not block, and is made millions of times.
func (m *memory) transfer(number uintptr, address uint64, data []byte) error {
	local := unix.Iovec{Base: &data[0], Len: uint64(len(data))}
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(data)}
	_, _, errno := unix.RawSyscall6(number, uintptr(m.thread), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0) //nolint:gosec // See above.
	if errno == 0 {
		return nil
	}
	m.refused = m.refused || !errors.Is(errno, unix.EFAULT) && !errors.Is(errno, unix.ESRCH)
	return errno
}

// bytes returns as many of size bytes as can be read.
func (m *memory) bytes(address uint64, size int) (data []byte) {
	for len(data) < size {
		more := m.from(address + uint64(len(data)))
		if more == nil {
			break
		}
		data = append(data, more[:min(len(more), size-len(data))]...)
	}
	return data
}

func (m *memory) word(address uint64) uint64 {
	if data := m.bytes(address, 8); len(data) == 8 {
		return binary.NativeEndian.Uint64(data)
	}
	return 0
}

func (m *memory) setWord(address, value uint64) {
	_ = m.transfer(unix.SYS_PROCESS_VM_WRITEV, address, binary.NativeEndian.AppendUint64(nil, value)) // It notes a refusal.
}

// text returns a C string, or "" if there is none that the kernel would take.
func (m *memory) text(address uint64) string {
	const longest = 2 << 20 // An argument, with pages of 64 KiB.
	var text []byte
	for len(text) < longest {
		more := m.from(address + uint64(len(text)))
		if more == nil {
			break
		} else if end := bytes.IndexByte(more, 0); end >= 0 {
			return string(text) + string(more[:end])
		}
		text = append(text, more...)
	}
	return ""
}

// texts returns the start of an array of C strings that ends with a null pointer.
func (m *memory) texts(address uint64, most int) []string {
	var pointers []uint64
	for ; len(pointers) < most; address += 8 {
		pointer := m.word(address)
		if pointer == 0 {
			break
		}
		pointers = append(pointers, pointer)
	}
	texts := make([]string, len(pointers))
	for i, pointer := range pointers {
		texts[i] = m.text(pointer)
	}
	return texts
}
