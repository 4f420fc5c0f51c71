package logfile

import (
	"io"
	"os"
)

// Read returns up to count bytes from offset. If the bytes there were dropped, it starts at the next byte that is kept. It
// returns no bytes only at the end of the log.
func (f *File) Read(offset, count int64) (start int64, data []byte, err error) {
	file, from, err := f.openAt(offset)
	if file == nil {
		return offset, nil, err
	}
	defer file.Close()
	start = max(offset, from.start)
	data = make([]byte, min(count, from.end()-start))
	_, err = io.ReadFull(io.NewSectionReader(file, start-from.start, int64(len(data))), data)
	return start, data, err
}

// openAt opens the piece to read offset from. It holds the lock until the file is open; after that, removing the piece does no
// harm.
func (f *File) openAt(offset int64) (*os.File, piece, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.pieces {
		if offset < p.end() && p.size > 0 {
			file, err := os.Open(f.pathOf(p))
			return file, p, err
		}
	}
	return nil, piece{}, nil
}

// Range returns what is kept of the bytes from start up to end.
func (f *File) Range(start, end int64) (kept []byte, err error) {
	for start < end {
		from, data, err := f.Read(start, end-start)
		if err != nil || len(data) == 0 || from >= end {
			return kept, err
		}
		kept, start = append(kept, data[:min(int64(len(data)), end-from)]...), from+int64(len(data))
	}
	return kept, nil
}

// Kept returns how many bytes are on disk.
func (f *File) Kept() (bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.pieces {
		bytes += p.size
	}
	return bytes
}
