package diagnose

import (
	"path"
	"slices"
	"strings"
)

// tree turns the paths in a log into those of the source tree.
type tree struct {
	top    string
	exists func(treePath string) bool
}

// resolve returns a file's path in the tree, or "" if it lies outside.
func (t tree) resolve(file string, dirs []makeDir) string {
	if file == "" || file == pipedAssembly || strings.HasPrefix(file, "<") {
		return ""
	}
	likeliest := ""
	for _, dir := range slices.Backward(dirs) {
		inTree := t.relative(dir.path, file)
		if inTree != "" && (t.exists == nil || t.exists(inTree)) {
			return inTree
		}
		if likeliest == "" {
			likeliest = inTree
		}
	}
	if found := t.withoutBuildDir(likeliest); found != "" {
		return found
	}
	return likeliest
}

// wholeName recovers a file name with spaces. It prepends the words before file, if the tree has a file of that longer name.
func (t tree) wholeName(before, file string, dirs []makeDir) string {
	const mostWords = 8
	words := strings.SplitAfter(before, " ")
	for words = words[max(0, len(words)-mostWords):]; len(words) > 1; words = words[1:] {
		name := strings.Join(words, "") + file
		if found := t.resolve(name, dirs); strings.Contains(found, " ") && t.exists(found) {
			return name
		}
	}
	return file
}

func (t tree) relative(dir, file string) string {
	if !path.IsAbs(file) {
		file = path.Join(dir, file)
	}
	file = path.Clean(file)
	if _, rest, ok := strings.Cut(file, "/spack-src/"); ok && t.exists == nil {
		return rest
	}
	if !path.IsAbs(file) {
		for strings.HasPrefix(file, "../") { // The way from a build directory up to the top.
			file = file[len("../"):]
		}
		return file
	}
	if rest, ok := strings.CutPrefix(file, strings.TrimSuffix(t.top, "/")+"/"); ok && t.top != "" {
		return rest
	}
	return ""
}

// withoutBuildDir finds the source that a path in a build directory mirrors.
func (t tree) withoutBuildDir(file string) string {
	for t.exists != nil && file != "" {
		_, file, _ = strings.Cut(file, "/")
		if file != "" && t.exists(file) {
			return file
		}
	}
	return ""
}
