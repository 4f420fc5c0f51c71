package sdk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/internal/disk"
)

// Fix corrects the .la files in place, and returns the paths of those that it changed, even if it then fails.
// Each original stays beside its file as NAME.orig, or NAME.orig.2 and so on if that is taken.
func (r *Report) Fix() (changed []string, err error) {
	for _, file := range r.archives {
		path, corrected := filepath.Join(r.root, file.name), file.corrected(r.path)
		switch r.readText(path) {
		case corrected:
			continue
		case file.original:
			err = replace(path, file.original, corrected)
		default:
			err = errors.New("it has changed since it was examined")
		}
		if err != nil {
			return changed, fmt.Errorf("correcting %s: %w", r.full(file.name), err)
		}
		changed = append(changed, r.full(file.name))
	}
	return changed, nil
}

func replace(path, original, corrected string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := keepOriginal(path, original, info.Mode().Perm()); err != nil {
		return err
	}
	return disk.Publish(path, []byte(corrected), info.Mode().Perm())
}

func keepOriginal(path, original string, perm fs.FileMode) error {
	for n, kept := 2, path+".orig"; ; n, kept = n+1, fmt.Sprintf("%s.orig.%d", path, n) {
		file, err := os.OpenFile(kept, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		_, err = file.WriteString(original)
		return errors.Join(err, file.Sync(), file.Close())
	}
}
