package source

import (
	"context"
	"io"
	"path"
	"slices"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
)

// Scope tells cheaply which paths can be part of a snapshot. It knows neither git's own lists of
// exclusions nor secrets, so it may say yes where Take says no. It is not safe for concurrent use.
type Scope struct {
	top string
	// listed has what git or a walk found, with the directories above it. git lists a tracked file though it is ignored.
	listed    map[string]bool
	kilnRules *ignoreRules
	// gitRules are by the top of a checkout, since a .gitignore does not reach into a submodule.
	gitRules map[string]*ignoreRules
}

// FindScope returns the scope of the tree at the absolute path dir, as it is now.
// With an error, that is what the ignore files alone allow.
func FindScope(ctx context.Context, dir string) (*Scope, error) {
	s := &Scope{top: dir, listed: map[string]bool{}, gitRules: map[string]*ignoreRules{},
		kilnRules: &ignoreRules{top: dir, names: []string{kilnIgnore}}}
	found, err := list(ctx, dir, tree.DefaultLimit)
	if err != nil {
		return s, err
	}
	if !found.inGit && isReleaseTarball(dir) {
		s.gitRules[""] = &ignoreRules{top: dir}
	}
	for _, f := range found.files {
		if verdict, _ := s.kilnRules.judge(f.path, f.isDir); verdict != excluded {
			for name := f.path; name != "" && !s.listed[name]; name = tree.Parent(name) {
				s.listed[name] = true
			}
		}
	}
	_, err = found.awaitHeads() // So that no git outlives the call.
	return s, err
}

// Counts reports whether a change at a path, which is relative to the top, may be worth a build.
func (s *Scope) Counts(name string, isDir bool) bool {
	switch base := path.Base(name); {
	case base == ".git", !isDir && isEditorFile(base):
		return false
	case s.listed[name], base == gitIgnore, base == kilnIgnore:
		return true
	}
	if verdict, _ := s.kilnRules.judge(name, isDir); verdict == included || verdict == excluded {
		return verdict == included
	}
	checkout := tree.Parent(name)
	for checkout != "" && !isRepository(s.top+"/"+checkout) {
		checkout = tree.Parent(checkout)
	}
	if s.gitRules[checkout] == nil {
		s.gitRules[checkout] = &ignoreRules{top: path.Join(s.top, checkout), names: []string{gitIgnore}}
	}
	if checkout != "" {
		name = name[len(checkout)+1:]
	}
	verdict, _ := s.gitRules[checkout].judge(name, isDir)
	return verdict != excluded
}

// editorFiles are swap files, locks, backups and drafts: of vim, Emacs, Kate, JetBrains' editors and gedit, and of macOS and NFS.
var editorFiles = []string{
	".*.sw[a-px]", ".sw[a-px]", "4913", "*~", "#*#", ".#*", "*.kate-swp", "*___jb_*___", ".goutputstream-*", ".DS_Store", ".nfs[0-9a-f]*",
}

func isEditorFile(base string) bool {
	return slices.ContainsFunc(editorFiles, func(pattern string) bool {
		matched, _ := path.Match(pattern, base)
		return matched
	})
}

// EditsSince lists the paths at which a checkout differs from an earlier one, less what editors keep beside an open file.
func (c *Checkout) EditsSince(earlier *Checkout) ([]string, error) {
	changes, err := tree.NewReader(either{c, earlier}).Diff(earlier.Root, c.Root)
	var edits []string
	for _, change := range changes {
		if change.Old.Kind == tree.Directory || change.New.Kind == tree.Directory || !isEditorFile(path.Base(change.Path)) {
			edits = append(edits, change.Path)
		}
	}
	return edits, err
}

type either [2]blob.Source

func (e either) Open(d blob.Digest) (io.ReadCloser, int64, error) {
	if content, size, err := e[0].Open(d); err == nil {
		return content, size, nil
	}
	return e[1].Open(d)
}
