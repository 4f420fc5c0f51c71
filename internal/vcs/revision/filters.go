package revision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/vcs/git"
	"github.com/kiln/kiln/internal/vcs/source"
)

// A git filter, such as that of Git LFS, can keep a file's content outside the commit, which then has only a pointer to it.

// storingFilters are the name prefixes of such filters. A file with any other filter is usable as it was committed.
var storingFilters = []string{"lfs", "git-crypt", "crypt", "annex", "fat"}

// pointer is a file whose real content a filter keeps outside the commit.
type pointer struct{ path, filter string }

// applyFilters runs git's filters on the repository that was just checked out at path. It records the files that remain
// pointers.
func (e *Exporter) applyFilters(ctx context.Context, gitDir, path string) error {
	dir := filepath.Join(e.Dir, "tree", path)
	byFilter, err := filteredFiles(ctx, dir)
	var settings string
	if e.RunsFilters && len(byFilter) > 0 {
		settings, _ = git.At(gitDir).Line(ctx, "config", "--get-regexp", `^filter\..*\.(smudge|process)$`) // It fails if there are none.
	}
	for filter, names := range byFilter {
		ran := strings.Contains("\n"+settings, "\nfilter."+filter+".")
		if ran {
			err = errors.Join(err, smudge(ctx, gitDir, dir, names))
		}
		for _, name := range names {
			if isPointer(dir+"/"+name, filter, ran) {
				e.pointers = append(e.pointers, pointer{tree.Join(path, name), filter})
			}
		}
	}
	return err
}

func filteredFiles(ctx context.Context, dir string) (byFilter map[string][]string, err error) {
	names, err := isolatedRepository(dir).Run(ctx, "ls-files", "-z")
	var attributes bytes.Buffer
	if err == nil {
		err = isolatedRepository(dir).Pipe(ctx, bytes.NewReader(names), &attributes, "check-attr", "-z", "--stdin", "filter")
	}
	byFilter = map[string][]string{}
	for fields := range slices.Chunk(strings.Split(attributes.String(), "\x00"), 3) { // PATH ATTRIBUTE VALUE
		if len(fields) < 3 || fields[2] == "unspecified" || fields[2] == "unset" {
			continue
		}
		if stat, _ := disk.Lstat(dir + "/" + fields[0]); stat.IsRegular() {
			byFilter[fields[2]] = append(byFilter[fields[2]], fields[0])
		}
	}
	return byFilter, err
}

// smudge writes files again with the settings of the user's repository, and so through its filters.
func smudge(ctx context.Context, gitDir, dir string, names []string) error {
	for _, name := range names {
		if err := os.Remove(dir + "/" + name); err != nil {
			return err
		}
	}
	list := strings.Join(names, "\x00") + "\x00"
	users := git.In(dir).With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+dir+"/.git/index")
	if err := users.Pipe(ctx, strings.NewReader(list), io.Discard, "-c", "core.autocrlf=false", "checkout-index", "--force", "-z", "--stdin"); err != nil {
		return err
	}
	// The files now differ from the commit, but git must not report them as edited.
	return isolatedRepository(dir).Pipe(ctx, strings.NewReader(list), io.Discard, "update-index", "--assume-unchanged", "-z", "--stdin")
}

// forgetSmudged removes the files that smudge has changed, so that the next checkout writes them again.
func forgetSmudged(ctx context.Context, dir string) error {
	listing, err := isolatedRepository(dir).Run(ctx, "ls-files", "-z", "-v")
	var list bytes.Buffer
	for entry := range bytes.SplitSeq(listing, []byte{0}) {
		if name, isAssumed := bytes.CutPrefix(entry, []byte("h ")); isAssumed {
			fmt.Fprintf(&list, "%s\x00", name)
			err = errors.Join(err, disk.RemoveAll(dir+"/"+string(name)))
		}
	}
	if err != nil || list.Len() == 0 {
		return err
	}
	return isolatedRepository(dir).Pipe(ctx, &list, io.Discard, "update-index", "--no-assume-unchanged", "-z", "--stdin")
}

func isPointer(onDisk, filter string, filterRan bool) bool {
	if filterRan { // Git LFS can be told to skip its downloads.
		return source.IsLFSPointer(onDisk)
	}
	small, tooLarge := disk.ReadSmall(onDisk, source.LargestLFSPointer)
	if tooLarge == nil && len(small) == 0 || tooLarge != nil && filter == "lfs" { // It was committed as it is.
		return false
	}
	return slices.ContainsFunc(storingFilters, func(name string) bool { return strings.HasPrefix(filter, name) })
}

// refusePointers returns an error if the snapshot holds a pointer. Pointers that are not sent do no harm.
func (e *Exporter) refusePointers(checkout *source.Checkout, commit string) error {
	slices.SortFunc(e.pointers, func(a, b pointer) int { return strings.Compare(a.path, b.path) })
	trees := tree.NewReader(checkout)
	for _, p := range e.pointers {
		name, inProject := strings.CutPrefix(p.path, e.Subdir)
		if entry, _ := trees.Lookup(checkout.Root, name); !inProject || entry.Kind == 0 {
			continue
		}
		remedy := "a guard fetches no such content"
		if e.RunsFilters {
			remedy = "set that filter up in your checkout, as with 'git lfs install'"
		}
		return fmt.Errorf("commit %.12s has only a pointer for %.200q, whose content the git filter %.50q keeps elsewhere; %s. "+
			"If the build does not need the file, name it in .kilnignore", commit, p.path, p.filter, remedy)
	}
	return nil
}
