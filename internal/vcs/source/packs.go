package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
)

// A history is a chain of packs along HEAD's first parents. Each holds what its last commit adds to the pack before it,
// so a new commit is one new pack. When the chain has more than maxPacks, those after the first keptPacks are made anew as few.
const maxPacks, keptPacks = 100, 8

// cuts are where new packs end, in commits before HEAD. After an amend or a rebase, the older ones still serve.
var cuts = []int{4096, 512, 64, 8, 1, 0}

// packs returns directories that together hold the objects of the commits, the tags and the staged files.
func (p *historyPacker) packs(ctx context.Context, files map[string][]byte) (dirs []string, _ error) {
	links, err := p.chain(ctx, files["shallow"])
	if err != nil {
		return nil, err
	}
	for _, more := range [][]string{p.tagRevisions(files["packed-refs"]), p.stagedObjects()} {
		if len(more) > 0 {
			links = append(links, packSpec{fmt.Sprintf("%s%.40s", packPrefix, blob.Sum(fmt.Append(nil, more))), more})
		}
	}
	for _, link := range links {
		dir, err := p.cache.makeOnce(link.name, func(draft string) error { return p.writePack(ctx, draft, link) })
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// packSpec is a pack's name in the cache, and the revisions that git is to put into it.
type packSpec struct {
	name      string
	revisions []string
}

func (p *historyPacker) chain(ctx context.Context, shallow []byte) ([]packSpec, error) {
	if p.repository.GetCommit() == "" {
		return nil, nil
	}
	commits, err := p.cache.remember(fmt.Append(nil, "parents", p.repository.GetCommit(), shallow), func() ([]byte, error) {
		return p.git.Run(ctx, "rev-list", "--first-parent", "--reverse", p.repository.GetCommit())
	})
	if err != nil {
		return nil, err
	}
	// A clone that has been deepened has more between the same two commits.
	line := commitLine{strings.Fields(string(commits)), fmt.Sprintf("%s%.8s-", packPrefix, blob.Sum(shallow))}
	return line.packs(p.cache), nil
}

// commitLine is HEAD and its first parents, the oldest first. Its packs are named PREFIX-AFTER-LAST.
type commitLine struct {
	commits []string
	prefix  string
}

// packs returns the chain of packs for these commits. It first shortens a chain that has more than maxPacks.
func (l commitLine) packs(cache historyCache) []packSpec {
	links := l.split(cache)
	if len(links) <= maxPacks {
		return links
	}
	for _, link := range links[keptPacks:] {
		_ = os.RemoveAll(cache.path(link.name)) // If one stays, the chain is only longer.
	}
	return l.split(cache)
}

// split divides the commits into packs, and reuses cached packs where it can.
func (l commitLine) split(cache historyCache) (links []packSpec) {
	const beforeFirst = -1
	positions := map[string]int{"": beforeFirst}
	for i, commit := range l.commits {
		positions[commit] = i
	}
	reach := map[int]int{}
	entries, _ := os.ReadDir(string(cache))
	for _, entry := range entries {
		name, isLink := strings.CutPrefix(entry.Name(), l.prefix)
		after, last, _ := strings.Cut(name, "-")
		if from, onLine := positions[after]; isLink && onLine {
			if to, onLine := positions[last]; onLine && to > from {
				reach[from] = max(reach[from], to)
			}
		}
	}
	for at, head := beforeFirst, len(l.commits)-1; at < head; {
		next, cached := reach[at]
		if !cached {
			next = head - cuts[slices.IndexFunc(cuts, func(cut int) bool { return head-cut > at })]
		}
		link := packSpec{l.prefix + "-" + l.commits[next], []string{l.commits[next]}}
		if at != beforeFirst {
			link = packSpec{l.prefix + l.commits[at] + "-" + l.commits[next], []string{l.commits[next], "^" + l.commits[at]}}
		}
		links, at = append(links, link), next
	}
	return links
}

// tagRevisions names the tags' own objects. What they point at is in the chain.
func (p *historyPacker) tagRevisions(packedRefs []byte) (revisions []string) {
	for line := range strings.Lines(string(packedRefs)) {
		if object, ref, _ := strings.Cut(line, " "); strings.HasPrefix(ref, "refs/tags/") {
			revisions = append(revisions, object, "^"+object+"^{commit}")
		}
	}
	return revisions
}

func (p *historyPacker) stagedObjects() []string {
	objects := map[string]bool{}
	for name, entries := range p.staged {
		_, found := p.inProject(name)
		for _, entry := range entries {
			if found && entry.Mode != submoduleMode {
				objects[entry.Object] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(objects))
}

// writePack has git write a pack to a pipe, since the repository's own directory may be read-only or on another disk.
func (p *historyPacker) writePack(ctx context.Context, draft string, spec packSpec) error {
	if err := os.MkdirAll(draft+"/objects/pack", 0o777); err != nil {
		return err
	}
	name := fmt.Sprintf("%s/objects/pack/pack-%.40s.pack", draft, blob.Sum([]byte(spec.name)))
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	input := strings.NewReader(strings.Join(spec.revisions, "\n") + "\n")
	if err := errors.Join(p.git.Pipe(ctx, input, file, "pack-objects", "--revs", "--delta-base-offset", "--stdout", "--quiet"), file.Close()); err != nil {
		return err
	}
	_, err = p.git.Run(ctx, "-c", "pack.writeReverseIndex=false", "index-pack", name)
	return err
}
