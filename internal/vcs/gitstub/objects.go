package gitstub

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // It is how git names objects.
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// stub writes git's files. After an error it writes no more.
type stub struct {
	dir        string
	sha256     bool
	compressor *zlib.Writer
	err        error
}

func (s *stub) file(name, content string) {
	path := filepath.Join(s.dir, name)
	if s.err == nil {
		s.err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if s.err == nil {
		s.err = os.WriteFile(path, []byte(content), 0o666)
	}
}

// object writes a loose object, and returns its id.
func (s *stub) object(kind string, content []byte) string {
	data := append(fmt.Appendf(nil, "%s %d\x00", kind, len(content)), content...)
	id := fmt.Sprintf("%x", sha1.Sum(data)) //nolint:gosec // As above.
	if s.sha256 {
		id = fmt.Sprintf("%x", sha256.Sum256(data))
	}
	if s.compressor == nil {
		s.compressor, _ = zlib.NewWriterLevel(nil, zlib.NoCompression)
	}
	var packed bytes.Buffer
	s.compressor.Reset(&packed)
	_, _ = s.compressor.Write(data) // A bytes.Buffer does not fail.
	_ = s.compressor.Close()
	s.file("objects/"+id[:2]+"/"+id[2:], packed.String())
	return id
}

func (s *stub) replace(id, replacement string) {
	if id != replacement {
		s.file("refs/replace/"+id, replacement+"\n")
	}
}
