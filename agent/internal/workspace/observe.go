package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
)

const (
	// largestText and largestData limit the size of the text and binary outputs that get a saved copy.
	largestText, largestData = 64 << 20, 64 << 10
	// largestHashed limits the size of the outputs that are read at all. A larger one counts as changed whenever it is written.
	largestHashed = 512 << 20
)

// Begin must be called before a step's process starts. Observe or Scan then finds what the process has changed.
func (f Files) Begin() (err error) {
	f.state.Since, err = fileSystemNow(f.Dir())
	f.state.Unscanned = true
	return err
}

// Observe looks at the paths that a traced step has written. complete is false if others have changed too.
func (f Files) Observe(paths []string) (complete bool, err error) {
	hasLinks, err := f.observe(paths, true)
	f.state.Unscanned = err != nil
	if err != nil || !hasLinks {
		return true, err
	}
	// A write through one name of a file changes the others too.
	before := maps.Clone(f.state.Shown)
	err = f.Scan(true)
	return !f.Differ(before, f.state.Shown), err
}

// Scan looks at the whole workspace, for a step that was not traced. With save, its outputs can be shown again later.
func (f Files) Scan(save bool) error {
	var paths []string
	for _, top := range trace.Tops {
		if err := f.findTouched(top, &paths); err != nil {
			return err
		}
	}
	// The walk has not come across what is gone.
	for path, output := range f.state.Shown {
		if _, err := disk.Lstat(f.Private(path)); err != nil && output.Kind != 0 {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	_, err := f.observe(slices.Compact(paths), save)
	f.state.Unscanned = err != nil
	return err
}

// findTouched adds the paths in a directory that may have changed since Begin.
func (f Files) findTouched(dir string, paths *[]string) error {
	entries, err := os.ReadDir(f.Private(dir))
	if err != nil {
		return err
	}
	var delivered tree.Dir
	if entry := f.entry(dir); entry.Kind == tree.Directory {
		if delivered, err = f.pool.trees.Dir(entry.Digest); err != nil {
			return err
		}
	}
	isDir := make(map[string]bool, len(entries))
	for _, entry := range entries {
		path := dir + "/" + entry.Name()
		if strings.HasPrefix(path, trace.OwnPrefix) || entry.Name() == ".git" && slices.Contains(f.Repositories(), path) {
			continue
		}
		stat, err := disk.Lstat(f.Private(path))
		shown, differs := f.state.Shown[path]
		if !differs {
			shown.State = stateOf(delivered.Find(entry.Name()))
		}
		// A file in a directory that was moved here keeps its ctime.
		if stat.Ctime >= f.state.Since || shown.Kind == 0 || shown.Kind.IsFile() && shown.Size != stat.Size {
			*paths = append(*paths, path)
		}
		isDir[entry.Name()] = stat.IsDir()
		if err == nil && stat.IsDir() {
			err = f.findTouched(path, paths)
		}
		if err != nil {
			return err
		}
	}
	return f.findGone(dir, delivered, isDir, paths)
}

// findGone adds the delivered paths that a directory lacks. isDir has the names that are in it.
func (f Files) findGone(dir string, delivered tree.Dir, isDir map[string]bool, paths *[]string) error {
	for _, entry := range delivered {
		path := dir + "/" + entry.Name
		stillDir, present := isDir[entry.Name]
		if !present {
			*paths = append(*paths, path)
		}
		if entry.Kind != tree.Directory || stillDir {
			continue
		}
		if err := f.pool.trees.Walk(entry.Digest, func(below string, _ tree.Entry) error {
			*paths = append(*paths, path+"/"+below)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// observe brings Shown up to date for some paths. It reports whether a file among them has several names.
func (f Files) observe(paths []string, save bool) (hasLinks bool, _ error) {
	o := observer{Files: f, save: save}
	found, dirs := make([]reuse.Output, len(paths)), f.realDirs()
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range paths {
		if dirs.hold(path) {
			group.Go(func() (err error) { found[i], err = o.describe(path); return err })
		}
	}
	if err := group.Wait(); err != nil {
		return false, err
	}
	for i, path := range paths {
		if delivered := f.at(nil, path); delivered.SameAs(found[i]) && delivered.Mtime == found[i].Mtime {
			delete(f.state.Shown, path)
		} else {
			f.state.Shown[path] = found[i]
		}
	}
	return o.hasLinks, nil
}

type observer struct {
	Files
	save bool

	mu       sync.Mutex
	hasLinks bool
}

func (o *observer) describe(path string) (output reuse.Output, err error) {
	stat, err := disk.Lstat(o.Private(path))
	switch {
	case disk.IsAbsent(err):
		return output, nil
	case err != nil:
		return output, err
	case stat.IsDir():
		return reuse.Output{State: reuse.State{Kind: tree.Directory}, Mode: stat.Mode & 0o777}, nil
	case stat.IsSymlink():
		output.Link, err = os.Readlink(o.Private(path))
		output.State = stateOf(tree.Entry{Kind: tree.Symlink, Target: output.Link})
		return output, err
	case !stat.IsRegular():
		return reuse.Output{State: reuse.State{Kind: reuse.Special}, Mode: stat.Mode & 0o777}, nil
	}
	output = reuse.Output{State: reuse.State{Kind: tree.File, Size: stat.Size}, Mode: stat.Mode & 0o777, Mtime: stat.Mtime}
	if stat.IsExecutable() {
		output.Kind = tree.Executable
	}
	return output, o.read(path, &output)
}

// read fills in what follows from a file's content.
func (o *observer) read(path string, output *reuse.Output) error {
	file, err := os.OpenFile(o.Private(path), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) { // Tests of error handling leave such files. Like a huge one, it counts as changed whenever it is written.
		stat, err := disk.Lstat(o.Private(path))
		output.Digest = blob.Sum(fmt.Append(nil, path, stat.Ctime))
		return err
	} else if err != nil {
		return err
	}
	defer file.Close()
	var st syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &st) == nil && st.Nlink > 1 {
		o.mu.Lock()
		o.hasLinks = true
		o.mu.Unlock()
	}
	start := make([]byte, 512)
	n, _ := file.ReadAt(start, 0) // A shorter file ends early.
	if bytes.HasPrefix(start, []byte("\x7fELF")) || bytes.HasPrefix(start, []byte("!<arch>\n")) {
		output.Content = reuse.MachineCode
	}
	largestSaved := int64(largestText)
	if bytes.IndexByte(start[:n], 0) >= 0 && filepath.Base(path) != ".ninja_deps" { // A check that runs ninja adds to that.
		largestSaved = largestData
	}
	switch {
	case output.Size > largestHashed:
		output.Digest = blob.Sum(fmt.Append(nil, st.Ino, st.Ctim))
		return nil
	case output.Content == reuse.MachineCode, output.Size > largestSaved:
		output.Digest, _, err = blob.Hash(io.Discard, file)
		return err
	}
	text := make([]byte, output.Size)
	if _, err := io.ReadFull(file, text); err != nil {
		return err
	}
	output.Digest = blob.Sum(text)
	if isDependencyList(text) {
		output.Content = reuse.DependencyList
	}
	if o.save {
		o.keepCopy(output.Digest, text)
	}
	return nil
}

// keepCopy saves a copy of an output. It ignores errors, since an output that is lost is only made again.
func (o *observer) keepCopy(d blob.Digest, text []byte) {
	o.mu.Lock()
	isNew := !o.state.Saved[d]
	o.state.Saved[d] = true
	o.mu.Unlock()
	if isNew && os.WriteFile(o.savedPath(d), text, 0o600) != nil {
		_ = os.Remove(o.savedPath(d))
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.state.Saved, d)
	}
}

func isDependencyList(text []byte) bool {
	continued := false
	for line := range bytes.Lines(text) {
		words := bytes.TrimSpace(line)
		if !continued && (len(words) == 0 || words[0] == '#') {
			continue
		}
		// A special target such as .PHONY changes what make does.
		isRule := line[0] != '\t' && bytes.IndexByte(line, ':') > 0 && (line[0] != '.' || line[1] < 'A' || line[1] > 'Z')
		if bytes.ContainsAny(line, "$=;%*\x00") || !continued && !isRule {
			return false
		}
		continued = bytes.HasSuffix(words, []byte(`\`))
	}
	return len(text) > 0
}
