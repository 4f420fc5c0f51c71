// Package worktree finds the user's project and its recipe on disk.
package worktree

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/cli/internal/exit"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/vcs/source"
)

// PathFromHere returns dir relative to the current directory, or "" if that is not possible.
func PathFromHere(dir string) string {
	here, _ := os.Getwd()
	way, _ := filepath.Rel(here, dir)
	return way
}

// Find returns the absolute directory that a DIR argument, or its absence, means.
func Find(given string) (string, error) {
	dir, err := filepath.Abs(given)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || !disk.IsDir(dir) {
		return "", exit.Usagef("%q is not a directory; name the top of the project", given)
	}
	if given == "" {
		// A configure.ac below a recipe is mostly that of a vendored library.
		return cmp.Or(source.Above(dir, recipe.FileNames...), source.Above(dir, "configure.ac"), dir), nil
	}
	return dir, nil
}

// RecipeIn returns the path of a tree's recipe as the user would type it, or "".
func RecipeIn(dir string) string {
	for _, name := range recipe.FileNames {
		if _, err := disk.Lstat(filepath.Join(dir, name)); err == nil {
			return ShortPath(filepath.Join(dir, name))
		}
	}
	return ""
}

// ShortPath shortens a path that lies below the current directory.
func ShortPath(path string) string {
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// CheckoutID names a directory of this machine to the farm, without giving away its path.
func CheckoutID(dir string) string {
	host, _ := os.Hostname() // Without one, the path must do.
	return blob.Sum([]byte(host + ":" + dir)).String()[:16]
}
