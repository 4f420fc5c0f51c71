package source

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/kiln/kiln/internal/vcs/gitindex"
)

const submoduleMode = 0o160000

// index returns the entries of HEAD and the staged changes, as far as they lie in the directory that is sent, and by their paths from it.
// The repository's own index file may have changed since the snapshot, and may be in a format that an older git does not read.
func (p *historyPacker) index(ctx context.Context) ([]gitindex.Entry, error) {
	var listing []byte
	if commit := p.repository.GetCommit(); commit != "" {
		var err error
		if listing, err = p.git.Run(ctx, "ls-tree", "-r", "-z", "--full-tree", commit); err != nil {
			return nil, err
		}
	}
	var all, entries []gitindex.Entry
	for record := range records(string(listing)) {
		facts, name, _ := strings.Cut(record, "\t")
		if _, isStaged := p.staged[name]; !isStaged {
			fields := strings.Fields(facts) // MODE TYPE OBJECT
			all = append(all, gitindex.Entry{Path: name, Mode: parseMode(fields[0]), Object: fields[2]})
		}
	}
	for _, staged := range p.staged {
		all = append(all, staged...)
	}
	for _, entry := range all {
		if name, found := p.inProject(entry.Path); found {
			entry.Path = name
			entries = append(entries, entry)
		}
	}
	return entries, p.addFlags(ctx, entries)
}

// addFlags keeps git on an agent from looking at the files that it would wrongly call changed.
func (p *historyPacker) addFlags(ctx context.Context, entries []gitindex.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	listing, listErr := p.git.Run(ctx, "ls-files", "-z", "-v")
	filtered, filterErr := p.filteredFiles(ctx, entries)
	tags := map[string]rune{}
	for record := range records(string(listing)) { // TAG PATH
		tags[record[2:]] = rune(record[0])
	}
	for i := range entries {
		entry, tag := &entries[i], tags[entries[i].Path]
		inTree := p.inTree(entry.Path)
		verdict, _ := p.kilnIgnoreRules.judge(inTree, entry.Mode == submoduleMode)
		// The agent has no filter, such as that of Git LFS, to turn a file back into what the index has.
		onlyFiltered := filtered[entry.Path] && !slices.Contains(p.modified, inTree)
		entry.SkipWorktree = unicode.ToUpper(tag) == 'S'
		entry.AssumeUnchanged = unicode.IsLower(tag) || verdict == excluded || onlyFiltered
	}
	return errors.Join(listErr, filterErr)
}

func (p *historyPacker) filteredFiles(ctx context.Context, entries []gitindex.Entry) (map[string]bool, error) {
	var names, out bytes.Buffer
	for _, entry := range entries {
		names.WriteString(entry.Path + "\x00")
	}
	err := p.git.Pipe(ctx, &names, &out, "check-attr", "-z", "--stdin", "filter")
	filtered := map[string]bool{}
	for fields := range slices.Chunk(strings.Split(out.String(), "\x00"), 3) { // PATH ATTRIBUTE VALUE
		if len(fields) == 3 && fields[2] != "unspecified" && fields[2] != "unset" {
			filtered[fields[0]] = true
		}
	}
	return filtered, err
}
