package source

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// historyCache is a directory of packed parts of histories, each in a subdirectory that is named for its content. git's packs
// are not reproducible, so only a pack that is kept here need not be uploaded again.
type historyCache string

const packPrefix = "pack-"

func (c historyCache) path(name string) string { return filepath.Join(string(c), name) }

// makeOnce returns the path of the named directory. If that does not exist, it calls fill to create its content.
func (c historyCache) makeOnce(name string, fill func(draft string) error) (string, error) {
	dir, now := c.path(name), time.Now()
	if os.Chtimes(dir, now, now) == nil { // That keeps it from eviction.
		return dir, nil
	} else if err := os.MkdirAll(string(c), 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(string(c), "draft")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := fill(draft); err != nil {
		return "", err
	} else if err := os.Rename(draft, dir); !disk.IsDir(dir) { // Another kiln may have been quicker.
		return "", err
	}
	return dir, nil
}

// storeFiles returns a directory that holds the files, less the empty ones.
func (c historyCache) storeFiles(files map[string][]byte) (string, error) {
	digests := map[string]blob.Digest{}
	for name, content := range files {
		digests[name] = blob.Sum(content)
	}
	return c.makeOnce(fmt.Sprintf("files-%.24s", blob.Sum(fmt.Append(nil, digests))), func(draft string) (err error) {
		for name, content := range files {
			if path := filepath.Join(draft, name); len(content) > 0 {
				err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666))
			}
		}
		return err
	})
}

// evict removes what has not been used for long. Only packs are costly to make and to send again.
func (c historyCache) evict() {
	const keepPacks, keepOthers = 30 * 24 * time.Hour, 6 * time.Hour
	entries, _ := os.ReadDir(string(c))
	for _, entry := range entries {
		keep := keepOthers
		if strings.HasPrefix(entry.Name(), packPrefix) {
			keep = keepPacks
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keep {
			_ = os.RemoveAll(c.path(entry.Name())) // It only takes room.
		}
	}
}

// remember caches the result of ask under key. It is for git commands that walk the whole history.
func (c historyCache) remember(key []byte, ask func() ([]byte, error)) ([]byte, error) {
	dir, err := c.makeOnce(fmt.Sprintf("answer-%.24s", blob.Sum(key)), func(draft string) error {
		answer, err := ask()
		return errors.Join(err, os.WriteFile(draft+"/answer", answer, 0o666))
	})
	if err != nil {
		return nil, err
	}
	return os.ReadFile(dir + "/answer")
}
