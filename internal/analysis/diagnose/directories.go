package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/logtext"
)

const maxOpenDirs = 128

// makeDir is a directory in which a make of some depth is at work.
type makeDir struct {
	path  string
	level int
}

// directories follows where the tools run. Under -j, several directories are open at once.
type directories struct {
	start string // The directory in which the step started.
	top   string // The top of the source tree, as far as the log tells.
	open  []makeDir
	asked string // The directory that make was last told to enter.
	inner string // Where the latest command has gone by "cd DIR && ".
	left  int64  // The line at which a make last ended.
}

// makeLevel reads the depth in "make[2]: ...".
func makeLevel(text string) (level int, isMake bool) {
	colon := strings.IndexByte(text, ':')
	if colon < 0 || colon > 40 {
		return 0, false
	}
	name, depth, _ := strings.Cut(text[:colon], "[")
	level, _ = leadingNumber(depth)
	return level, strings.HasSuffix(name, "make") && !strings.HasSuffix(name, "automake") || name == "ninja"
}

// read reports whether a line was only about directories.
func (d *directories) read(line logtext.Line, es events) bool {
	text := line.Text
	level, isMake := makeLevel(text)
	if !isMake {
		d.inferTop(text)
		return false
	}
	_, rest, _ := strings.Cut(text, ": ")
	if dir, ok := strings.CutPrefix(rest, "Entering directory "); ok {
		d.enter(makeDir{strings.Trim(dir, "`'\""), level})
		return true
	}
	if dir, ok := strings.CutPrefix(rest, "Leaving directory "); ok {
		d.leave(makeDir{strings.Trim(dir, "`'\""), level}, es)
		d.left = line.Number
		return true
	}
	return strings.HasPrefix(rest, "Nothing to be done")
}

// readCommand notes where an echoed command runs.
func (d *directories) readCommand(text string) {
	d.inner = ""
	if rest, ok := strings.CutPrefix(text, "cd "); ok {
		if dir, next, _ := strings.Cut(rest, " "); strings.HasPrefix(next, "&& ") && !path.IsAbs(dir) && !strings.ContainsAny(dir, `$"'`) {
			d.inner = path.Join(d.latest(), dir)
		}
	}
}

func (d *directories) enter(dir makeDir) {
	d.inner = ""
	switch {
	case !path.IsAbs(dir.path):
		dir.path = path.Join(d.start, dir.path)
	case d.top == "":
		d.top = aboveBuildDir(strings.TrimSuffix(dir.path, "/"+d.asked))
	case len(dir.path) < len(d.top) && strings.HasPrefix(d.top, dir.path+"/"):
		d.top = dir.path
	}
	if len(d.open) == maxOpenDirs {
		d.open = slices.Delete(d.open, 0, 1)
	}
	d.open = append(d.open, dir)
}

// leave closes a directory. If a make at that level has just failed, only this line shows where it ran, so leave updates its
// event.
func (d *directories) leave(dir makeDir, es events) {
	if i := slices.Index(d.open, dir); i >= 0 {
		d.open = slices.Delete(d.open, i, i+1)
	}
	for i := len(es) - 1; i >= max(0, len(es)-4); i-- {
		if e := &es[i]; e.role == roleStop && len(e.dirs) > 1 && slices.Contains(e.dirs, dir) {
			if level, _ := makeLevel(e.text); level == dir.level {
				e.dirs = []makeDir{dir}
			}
		}
	}
}

func (d *directories) inferTop(text string) {
	if d.top != "" {
		return
	}
	if dir, ok := strings.CutPrefix(text, "Source dir: "); ok {
		d.top = dir
	} else if dir, ok := strings.CutPrefix(text, "-- Build files have been written to: "); ok {
		d.top = aboveBuildDir(dir)
	} else if hasAnyPrefix(text, "Making ", "make -C ") {
		if words := strings.Fields(text); len(words) > 2 && words[1] == "-C" {
			d.asked = path.Clean(words[2])
		} else {
			d.asked = words[len(words)-1]
		}
	}
}

// aboveBuildDir returns the parent of a directory that is named like a build directory, and any other directory unchanged.
func aboveBuildDir(dir string) string {
	if hasAnyPrefix(strings.TrimPrefix(path.Base(dir), "_"), "build", "cmake-build") && path.Dir(dir) != "/" {
		return path.Dir(dir)
	}
	return dir
}

// current returns the directories from which a message may come, the likeliest last.
func (d *directories) current() []makeDir {
	dirs := append([]makeDir{{path: d.start}}, d.open...)
	if d.inner != "" {
		dirs = append(dirs, makeDir{d.inner, dirs[len(dirs)-1].level})
	}
	return dirs
}

func (d *directories) latest() string {
	if d.inner != "" {
		return d.inner
	}
	if len(d.open) == 0 {
		return d.start
	}
	return d.open[len(d.open)-1].path
}
