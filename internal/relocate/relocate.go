// Package relocate makes an installed tree usable in another place than its prefix.
package relocate

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kiln/kiln/internal/disk"
)

// Tree corrects the installed tree in dir, which was made for prefix and will be used at destination.
// It rewrites .la and .pc files, and symlinks that name the prefix. It follows no symlink.
func Tree(dir, prefix, destination string) error { return redirect(dir, prefix, dir, destination) }

// redirect is like Tree, but corrects all files below top that refer to the tree in dir.
func redirect(top, prefix, dir, destination string) error {
	if prefix == "/" || prefix == "" {
		return nil
	}
	// The prefix must not match inside a longer path, as /usr would in /opt/usr and in /usr2.
	mention := regexp.MustCompile(`(^|[\s='":,]|-[ILR])` + regexp.QuoteMeta(prefix) + `((?:/[^\s'":,]*)?)([\s'":,]|$)`)
	belongsToOtherPackage := disk.Exists
	if strings.HasPrefix(destination, unknownDestination) { // What this machine has says nothing of the user's.
		belongsToOtherPackage = func(string) bool { return prefix == "/usr" || prefix == "/usr/local" }
	}
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch extension := filepath.Ext(path); {
		case err != nil:
			return err
		case entry.Type() == fs.ModeSymlink:
			return relink(dir, path, prefix)
		case entry.Type().IsRegular() && extension == ".la":
			return rewrite(path, mention, belongsToOtherPackage, dir, destination)
		case entry.Type().IsRegular() && extension == ".pc":
			return rewrite(path, mention, belongsToOtherPackage, dir, strings.ReplaceAll(destination, " ", `\ `))
		}
		return nil
	})
}

func relink(dir, link, prefix string) error {
	target, err := os.Readlink(link)
	target = filepath.Clean(target)
	if err != nil || !disk.Within(target, prefix) {
		return err
	}
	relative, err := filepath.Rel(filepath.Dir(link), filepath.Join(dir, target[len(prefix):]))
	if err != nil {
		return err
	}
	if err := os.Remove(link); err != nil {
		return err
	}
	return os.Symlink(relative, link)
}

// workspaceFlag is a search path into the sandbox that the tree was built in, as a -L$(top_builddir)/lib leaves behind.
var workspaceFlag = regexp.MustCompile(`([\s='":])-[ILR]/kiln/[^\s'"]*`)

// rewrite replaces the prefix in one file. It leaves a path alone that belongs to another package, as many do under a prefix
// like /usr.
func rewrite(path string, mention *regexp.Regexp, belongsToOtherPackage func(path string) bool, dir, destination string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var out []byte
	for rest := workspaceFlag.ReplaceAll(data, []byte("$1")); ; {
		match := mention.FindSubmatchIndex(rest)
		if match == nil {
			return os.WriteFile(path, append(out, rest...), 0o666)
		}
		start, below, end := match[3], match[4], match[5]
		if inTree := disk.Exists(dir + string(rest[below:end])); inTree || !belongsToOtherPackage(string(rest[start:end])) {
			out = append(append(append(out, rest[:start]...), destination...), rest[below:end]...)
		} else {
			out = append(out, rest[:end]...)
		}
		rest = rest[end:]
	}
}
