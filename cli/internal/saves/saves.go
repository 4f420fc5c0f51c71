// Package saves tells when files of a working tree have been saved.
package saves

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/source"
)

const (
	// quiet is the pause that ends a burst of events, such as a checkout or an editor's write and rename.
	quiet = 100 * time.Millisecond
	// longestBurst keeps a file that is written without pause from hiding all other saves.
	longestBurst = 5 * time.Second
)

// Watcher watches a tree, and a few more files.
type Watcher struct {
	// Saved becomes ready once after any number of bursts. The files' content may be unchanged.
	Saved chan struct{}
	// Failed gets the error after which saves would be missed.
	Failed chan error

	top     string
	also    []string
	notify  *fsnotify.Watcher
	stop    context.CancelFunc
	running sync.WaitGroup

	// These belong to the goroutine of run.
	scope *source.Scope
	// dirs are the watched directories of the tree.
	dirs map[string]bool
	// files are the extra files to watch, and the targets of their symlinks.
	files []string
}

// Watch starts to watch the directory top and the files in also, all given as absolute paths. It sees every save after it returns.
func Watch(ctx context.Context, top string, also []string) (*Watcher, error) {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, explain(err)
	}
	w := &Watcher{Saved: make(chan struct{}, 1), Failed: make(chan error, 1), top: top, also: also, notify: notify, dirs: map[string]bool{}}
	ctx, w.stop = context.WithCancel(ctx)
	if _, err := w.watchDirs(ctx); err != nil {
		w.Close()
		return nil, err
	}
	w.running.Go(func() {
		if err := w.run(ctx); ctx.Err() == nil {
			w.Failed <- err
		}
	})
	return w, nil
}

// Close ends the watching.
func (w *Watcher) Close() {
	w.stop()
	w.running.Wait()
	_ = w.notify.Close()
}

func (w *Watcher) run(ctx context.Context) (err error) {
	var settled, overdue <-chan time.Time
	for err == nil {
		var counts bool
		select {
		case event := <-w.notify.Events:
			counts, err = w.handle(event)
		case err = <-w.notify.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) { // Directories may have moved unseen.
				w.forget(w.top)
				counts, err = true, nil
			} else if disk.IsAbsent(err) || errors.Is(err, os.ErrPermission) { // kqueue opens each new file.
				counts, err = true, nil
			}
		case <-overdue:
			overdue = nil
			w.signal()
		case <-settled:
			settled, overdue = nil, nil
			w.signal()
			// The burst may have changed what is ignored or tracked. A directory that was not watched may hold saves.
			counts, err = w.watchDirs(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if counts {
			settled = time.After(quiet)
			if overdue == nil {
				overdue = time.After(longestBurst)
			}
		}
	}
	return explain(err)
}

func (w *Watcher) signal() {
	select {
	case w.Saved <- struct{}{}:
	default:
	}
}

// handle follows directories as they come and go, and reports whether an event counts.
func (w *Watcher) handle(event fsnotify.Event) (bool, error) {
	path := filepath.Clean(event.Name)
	if slices.Contains(w.files, path) {
		return true, nil
	}
	if w.dirs[path] && event.Has(fsnotify.Remove|fsnotify.Rename) {
		w.forget(path)
		return true, nil
	}
	info, err := os.Lstat(path)
	isDir := err == nil && info.IsDir()
	if !w.counts(path, isDir) || err == nil && isOwnOutput(info) {
		return false, nil
	}
	if isDir && event.Has(fsnotify.Create) {
		_, err = w.addTree(path)
		return true, err
	}
	return true, nil
}

func (w *Watcher) counts(path string, isDir bool) bool {
	relative, err := filepath.Rel(w.top, path)
	return err == nil && filepath.IsLocal(relative) && (relative == "." || w.scope.Counts(relative, isDir))
}

// isOwnOutput reports whether this process's output goes to a file. In the tree, each build would then cause the next.
func isOwnOutput(file os.FileInfo) bool {
	return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
		info, err := stream.Stat()
		return err == nil && os.SameFile(info, file)
	})
}
