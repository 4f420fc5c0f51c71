package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// A file is text, or a symlink's target, and the mark that `ls -F` gives its kind.
type file struct{ mark, content string }

// writeTree makes dir hold the wanted files, and touches only those that differ.
func writeTree(ts *testscript.TestScript, dir string, wanted map[string]file) {
	ts.Check(os.MkdirAll(dir, 0o777))
	present := readTree(ts, dir)
	for name, f := range present {
		if wanted[name] != f || !has(wanted, name) {
			ts.Check(os.Remove(filepath.Join(dir, name)))
			_ = os.Remove(filepath.Join(dir, filepath.Dir(name))) // If that has left it empty.
		}
	}
	for name, f := range wanted {
		if present[name] != f || !has(present, name) {
			ts.Check(f.create(filepath.Join(dir, name)))
		}
	}
}

func has(files map[string]file, name string) bool {
	_, found := files[name]
	return found
}

func (f file) create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	switch f.mark {
	case "@":
		return os.Symlink(strings.TrimSpace(f.content), path)
	case "*":
		return os.WriteFile(path, []byte(f.content), 0o777)
	}
	return os.WriteFile(path, []byte(f.content), 0o666)
}

// readTree returns the files below dir, but for .git.
func readTree(ts *testscript.TestScript, dir string) map[string]file {
	files := map[string]file{}
	ts.Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir():
			files[path[len(dir)+1:]], err = readFile(path)
		}
		return err
	}))
	return files
}

func readFile(path string) (file, error) {
	if target, err := os.Readlink(path); err == nil {
		return file{"@", target + "\n"}, nil
	}
	content, err := os.ReadFile(path)
	if info, err := os.Stat(path); err == nil && info.Mode()&0o100 != 0 {
		return file{"*", string(content)}, nil
	}
	return file{"", string(content)}, err
}
