package autogen

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/internal/cas/blob"
)

// autotools maps each tool to the pattern of its data directory in share/. The tools are scripts, and so the same on every architecture.
var autotools = []struct{ program, data string }{
	{"autoreconf", ""}, {"autom4te", ""}, {"autoheader", ""}, {"autoconf", "autoconf*"},
	{"automake", "automake*"}, {"aclocal", "aclocal-*"}, {"libtoolize", "libtool"},
}

// share returns the data directory of the program that the job would run, or "".
func (s Setting) share(program string) (path, share string) {
	path, err := s.System.Resolve(s.System.LookPath(s.Env["PATH"], program))
	if err != nil || !filepath.IsAbs(path) {
		return "", ""
	}
	return path, filepath.Join(path, "../../share")
}

func (s Setting) hashAutotools(hash io.Writer) {
	for _, tool := range autotools {
		path, share := s.share(tool.program)
		fmt.Fprintln(hash, tool.program, blob.Sum(s.readSmall(path)))
		if share == "" || tool.data == "" {
			continue
		}
		data := s.System.Sub(share)
		dirs, _ := fs.Glob(data, tool.data)
		for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return strings.HasSuffix(dir, "-archive") }) {
			_ = fs.WalkDir(data, dir, func(file string, _ fs.DirEntry, _ error) error {
				fmt.Fprintln(hash, file, blob.Sum(s.readSmall(filepath.Join(share, file))))
				return nil
			})
		}
	}
}

// readSmall returns nothing for what is no ordinary file, or too large to be a script.
func (s Setting) readSmall(path string) []byte {
	const largest = 8 << 20
	return []byte(s.System.Text(path, largest))
}

// macroDirs are where aclocal looks for other packages' macros.
func (s Setting) macroDirs() []string {
	dirs := filepath.SplitList(s.Env["ACLOCAL_PATH"])
	dirs = append(dirs, probe.NamedPaths([]string{s.Env["ACLOCAL"], s.Env["ACLOCAL_FLAGS"]})...)
	if _, share := s.share("aclocal"); share != "" {
		dirs = append(append(dirs, share+"/aclocal"), strings.Fields(string(s.readSmall(share+"/aclocal/dirlist")))...)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

var macroDefinition = regexp.MustCompile(`\bA[CU]_(?:DEFUN|DEFUN_ONCE|ALIAS)\(\s*\[?(\w+)`)

type macroFile struct {
	text    []byte
	defines []string
	used    bool
}

// hashMacros hashes the node's files that define a macro in named, directly or through other macros. It adds those macros to named.
func (s Setting) hashMacros(hash io.Writer, named words) {
	var files []*macroFile
	for _, dir := range s.macroDirs() {
		for _, path := range s.System.Glob(dir, "*.m4") {
			file := &macroFile{text: s.readSmall(path)}
			for _, match := range macroDefinition.FindAllSubmatch(file.text, -1) {
				file.defines = append(file.defines, string(match[1]))
			}
			files = append(files, file)
		}
	}
	for grown := true; grown; {
		grown = false
		for _, file := range files {
			if !file.used && slices.ContainsFunc(file.defines, named.has) {
				file.used, grown = true, true
				named.add(file.text)
				fmt.Fprintln(hash, blob.Sum(file.text))
			}
		}
	}
}
