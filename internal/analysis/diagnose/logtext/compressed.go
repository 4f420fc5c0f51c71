package logtext

import (
	"bytes"
	"fmt"
)

// unsupportedFormats are the compression formats that Read does not support, with their magic bytes.
var unsupportedFormats = []struct{ name, magic, command string }{
	{"xz", "\xfd7zXZ\x00", "xz -dc"},
	{"bzip2", "BZh", "bzip2 -dc"},
	{"zstd", "\x28\xb5\x2f\xfd", "zstd -dc"},
	{"zstd", "\x50\x2a\x4d\x18", "zstd -dc"}, // As pzstd starts.
	{"lz4", "\x04\x22\x4d\x18", "lz4 -dc"},
	{"compress", "\x1f\x9d", "gzip -dc"},
	{"zip", "PK\x03\x04", "unzip -p"},
	{"7-Zip", "7z\xbc\xaf\x27\x1c", "7z x -so"},
}

// rejectUnsupportedFormat returns an error for a log in such a format, which would otherwise seem to have no failure.
func rejectUnsupportedFormat(start []byte) error {
	for _, p := range unsupportedFormats {
		if bytes.HasPrefix(start, []byte(p.magic)) {
			return fmt.Errorf("it is packed with %s; run '%s FILE | kiln explain -'", p.name, p.command)
		}
	}
	return nil
}
