package gitdir

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/gitindex"
	"github.com/kiln/kiln/internal/vcs/gitstub"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// fileTime is the modification time of every file in a .git, and is older than any file of the tree. git rereads a
// file that is newer than the index, so it notices even an edit that kept the file's time and size.
var fileTime = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)

// copiedFile matches what a source's history may put into a .git as it is.
var copiedFile = regexp.MustCompile(`^(shallow|packed-refs|info/exclude|objects/pack/pack-[0-9a-f]+\.(pack|idx))$`)

const (
	packDir      = "objects/pack/"
	largestIndex = 1 << 30
)

// writer writes the .git of one checkout.
type writer struct {
	checkout   string
	repository *kilnv1.Repository
	trees      *tree.Reader
	// history is this repository's directory in the source's history, if the source has one.
	history tree.Entry
}

func (w writer) isFull() bool   { return w.history.Kind == tree.Directory }
func (w writer) gitDir() string { return w.checkout + "/.git" }

func (w writer) update(last Dir) (Dir, error) {
	dir, err := w.describe()
	if err != nil {
		return dir, err
	}
	if found, err := digestFiles(w.gitDir()); err != nil || found != last.Written { // A step has altered or removed it.
		last = Dir{}
	}
	if dir.Input == last.Input {
		dir.Written, dir.Packs = last.Written, last.Packs
		return dir, cmp.Or(w.updateIndex(), os.Chtimes(w.gitDir(), fileTime, fileTime))
	}
	if dir.Packs, err = w.rewrite(last.Packs); err != nil {
		return dir, err
	} else if err := cmp.Or(w.updateIndex(), backdate(w.gitDir())); err != nil {
		return dir, err
	}
	dir.Written, err = digestFiles(w.gitDir())
	return dir, err
}

// rewrite writes everything except the index, and returns the packs. It does not write the packs in present again.
func (w writer) rewrite(present map[string]blob.Digest) (packs map[string]blob.Digest, _ error) {
	if !w.isFull() {
		if err := disk.RemoveAll(w.gitDir()); err != nil {
			return nil, err
		}
		return nil, gitstub.Write(w.gitDir(), w.repository)
	}
	packs, kept, missing := map[string]blob.Digest{}, map[string]bool{}, map[string]tree.Entry{}
	err := w.trees.Walk(w.history.Digest, func(name string, entry tree.Entry) error {
		if !entry.Kind.IsFile() || !copiedFile.MatchString(name) {
			return nil
		}
		if strings.HasPrefix(name, packDir) {
			packs[name] = entry.Digest
		}
		if present[name] == entry.Digest {
			kept[name] = true
		} else {
			missing[name] = entry
		}
		return nil
	})
	config, configErr := w.historyFile("config")
	if err := cmp.Or(err, configErr); err != nil {
		return nil, err
	}
	if config == nil { // A history that the first release stored has none. Without this line, git calls every submodule uninitialised.
		config = []byte("[submodule]\n\tactive = .\n")
	}
	if err := w.removeAllBut(kept); err != nil {
		return nil, err
	}
	err = cmp.Or(gitstub.WriteFrame(w.gitDir(), w.repository, string(config)), os.MkdirAll(w.gitDir()+"/"+packDir, 0o777), os.MkdirAll(w.gitDir()+"/info", 0o777))
	for name, entry := range missing {
		if err == nil {
			err = w.trees.Write(w.gitDir()+"/"+name, entry)
		}
	}
	return packs, err
}

// removeAllBut empties the .git, except for the given packs.
func (w writer) removeAllBut(kept map[string]bool) error {
	if len(kept) == 0 {
		return disk.RemoveAll(w.gitDir())
	}
	var err error
	for _, dir := range []string{"", "objects/", packDir} {
		entries, listErr := os.ReadDir(w.gitDir() + "/" + dir)
		err = errors.Join(err, listErr)
		for _, entry := range entries {
			if name := dir + entry.Name(); !kept[name] && !strings.HasPrefix(packDir, name+"/") {
				err = errors.Join(err, disk.RemoveAll(w.gitDir()+"/"+name))
			}
		}
	}
	return err
}

// historyFile returns nil for a file that the history lacks.
func (w writer) historyFile(name string) ([]byte, error) {
	entry, err := w.trees.Lookup(w.history.Digest, name)
	if err != nil || !entry.Kind.IsFile() {
		return nil, err
	} else if entry.Size > largestIndex {
		return nil, fmt.Errorf("the history's %s is too large", name)
	}
	var content bytes.Buffer
	err = w.trees.Copy(&content, entry)
	return content.Bytes(), err
}

// updateIndex is a separate step because `git status` rewrites the index, and because the index holds the times of the tree's files.
// Without those times, `git diff-index` would report every file as changed.
func (w writer) updateIndex() error {
	hash := gitindex.HashOf(w.repository.GetCommit())
	index, err := w.historyFile("index")
	if err != nil {
		return err
	} else if index == nil {
		index = gitindex.Encode(hash, nil)
	}
	root, err := os.OpenRoot(w.checkout) // The paths are the client's word.
	if err != nil {
		return err
	}
	defer root.Close()
	index = gitindex.WithStat(hash, index, func(path string) (time.Time, int64, bool) {
		info, err := root.Lstat(path)
		if err != nil || info.IsDir() {
			return time.Time{}, 0, false
		}
		return info.ModTime(), info.Size(), true
	})
	path := w.gitDir() + "/index"
	if present, _ := disk.ReadSmall(path, largestIndex); bytes.Equal(present, index) {
		if stat, _ := disk.Lstat(path); stat.Mtime == fileTime.UnixNano() {
			return nil
		}
	}
	if err := disk.RemoveAll(path); err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(path, index, 0o666), os.Chtimes(path, fileTime, fileTime))
}

func backdate(gitDir string) error {
	return filepath.WalkDir(gitDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chtimes(path, fileTime, fileTime)
	})
}

// digestFiles returns a digest that changes with any write to a .git except to its index, since a write changes a file's time.
// It leaves out the times of directories, which git's lock files change.
func digestFiles(gitDir string) (blob.Digest, error) {
	hash := sha256.New()
	err := filepath.WalkDir(gitDir, func(path string, entry fs.DirEntry, err error) error {
		if name := path[len(gitDir):]; err == nil && name != "/index" {
			err = describeFile(hash, name, entry)
		}
		return err
	})
	return blob.Digest(hash.Sum(nil)), err
}

func describeFile(w io.Writer, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%q %v\n", name, info.Mode())
	if !info.IsDir() {
		fmt.Fprintln(w, info.Size(), info.ModTime().UnixNano())
	}
	return nil
}
