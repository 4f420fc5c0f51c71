package saves

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/source"
)

// watchDirs watches each relevant directory, and reports whether any is new.
func (w *Watcher) watchDirs(ctx context.Context) (added bool, err error) {
	if !disk.IsDir(w.top) {
		return false, fmt.Errorf("%s is gone", w.top)
	}
	w.scope, _ = source.FindScope(ctx, w.top) // The build reports a tree that cannot be listed, and its repair must be seen.
	if added, err = w.addTree(w.top); err != nil {
		return false, err
	}
	w.files = nil
	for _, file := range w.also {
		w.files = append(w.files, realPaths(file)...)
	}
	for _, file := range w.files {
		// A watch on the file itself would end when an editor renames another over it.
		if _, err := w.add(filepath.Dir(file)); err != nil {
			return false, err
		}
	}
	return added, nil
}

// realPaths returns where a file's name is, and where its content is.
func realPaths(file string) (paths []string) {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(file)); err == nil {
		paths = append(paths, filepath.Join(dir, filepath.Base(file)))
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		paths = append(paths, target)
	}
	return paths
}

// addTree watches a directory before it lists it, so that nothing can appear unseen between the two.
func (w *Watcher) addTree(top string) (added bool, err error) {
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return nil //nolint:nilerr // It is gone again, or else the build reports it.
		case !w.counts(path, true):
			return fs.SkipDir
		case w.dirs[path]:
			return nil
		}
		watched, err := w.add(path)
		if watched {
			w.dirs[path], added = true, true
		}
		return err
	})
	return added, err
}

func (w *Watcher) add(dir string) (watched bool, err error) {
	if err = w.notify.Add(dir); disk.IsAbsent(err) || errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return err == nil, explain(err)
}

// forget drops the watches from a directory down. After a move they would report under their old names.
func (w *Watcher) forget(top string) {
	for dir := range w.dirs {
		if disk.Within(dir, top) {
			_ = w.notify.Remove(dir) // That of a deleted directory is gone already.
			delete(w.dirs, dir)
		}
	}
}

// LimitError says that the system allows no more watches, and how to get more.
type LimitError struct{ limit, remedy string }

func (e *LimitError) Error() string {
	return fmt.Sprintf("cannot watch the whole tree: your %s are used up; %s", e.limit, e.remedy)
}

// explain turns an inotify limit into a LimitError. inotify itself says only "no space left on device" or "too many open files".
func explain(err error) error {
	const fewer = "name large directories that the build does not need in .kilnignore"
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return &LimitError{"inotify watches", "have root run 'sysctl fs.inotify.max_user_watches=524288', or " + fewer}
	case errors.Is(err, syscall.EMFILE) && runtime.GOOS == "linux":
		return &LimitError{"inotify instances", "have root run 'sysctl fs.inotify.max_user_instances=1024', or close an editor or another watcher"}
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return &LimitError{"open files", "raise kern.maxfilesperproc and 'ulimit -Hn', or " + fewer}
	}
	return err
}
