package compiledb

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Relocate has the generated symlinks, and the generated headers that include a file by its whole path, lead to the user's own files.
func Relocate(commands *kilnv1.CompileCommands, places Places) error {
	m := mapper{places, commands.GetSourceDir(), commands.GetBuildDir()}
	return filepath.WalkDir(places.Generated, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case entry.Type() == fs.ModeSymlink:
			return m.relocateLink(file)
		}
		return m.relocateIncludes(file)
	})
}

func (m mapper) relocateLink(link string) error {
	target, err := os.Readlink(link)
	if err != nil {
		return err
	}
	inJob := strings.NewReplacer(m.Generated+"/src", m.sourceDir, m.Generated+"/build", m.buildDir).Replace(link)
	places := m.dirs(path.Dir(inJob), target)
	if target = places[0]; !disk.Exists(target) {
		target = cmp.Or(places[1], target)
	}
	if err := os.Remove(link); err != nil || target == "" {
		return err
	}
	return os.Symlink(target, link)
}

var absoluteInclude = regexp.MustCompile(`(?m)^(\s*#\s*include\s*")(/[^"\n]+)`)

func (m mapper) relocateIncludes(header string) error {
	text, err := os.ReadFile(header)
	if err != nil || !absoluteInclude.Match(text) {
		return err
	}
	return disk.Publish(header, absoluteInclude.ReplaceAllFunc(text, func(line []byte) []byte {
		parts := absoluteInclude.FindStringSubmatch(string(line))
		return []byte(parts[1] + m.file("/", parts[2]))
	}), 0o644)
}
