package source

import "path/filepath"

// PathInRepository returns the path from the top of a git checkout to dir, which is absolute. Outside git it is ".".
func PathInRepository(dir string) string {
	if relativePath, err := filepath.Rel(gitTop(dir), dir); err == nil {
		return filepath.ToSlash(relativePath)
	}
	return "."
}
