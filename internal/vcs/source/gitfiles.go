package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kiln/kiln/internal/vcs/gitindex"
)

// smallFiles returns the content of a .git directory by file name, except for its objects and HEAD.
func (p *historyPacker) smallFiles(ctx context.Context) (map[string][]byte, error) {
	entries, indexErr := p.index(ctx)
	shallow, shallowErr := p.readGitFile(ctx, "shallow")
	refs, refsErr := p.packedRefs(ctx, shallow)
	excludes, excludesErr := excludesOf(ctx, p.dir)
	return map[string][]byte{
		"index":       gitindex.Encode(gitindex.HashOf(p.repository.GetCommit()), entries),
		"packed-refs": refs, "shallow": shallow, "info/exclude": excludes, "config": p.config(ctx),
	}, errors.Join(indexErr, refsErr, shallowErr, excludesErr)
}

// readGitFile reads an optional file of the git directory. A missing file is empty.
func (p *historyPacker) readGitFile(ctx context.Context, name string) ([]byte, error) {
	path, err := p.git.Path(ctx, name)
	content, _ := os.ReadFile(path)
	return content, err
}

func (p *historyPacker) packedRefs(ctx context.Context, shallow []byte) ([]byte, error) {
	commit := p.repository.GetCommit()
	if commit == "" {
		return nil, nil
	}
	const format = "--format=%(objectname) %(refname)"
	all, err := p.git.Run(ctx, "for-each-ref", format, "refs/tags")
	if err != nil {
		return nil, err
	}
	refs, err := p.cache.remember(fmt.Append(nil, "tags", commit, shallow, all), func() ([]byte, error) {
		return p.git.Run(ctx, "for-each-ref", "--merged", commit, format, "refs/tags")
	})
	// On an agent the project's directory is the top, so HEAD's tree must be that directory's to match the index.
	// A directory that is only staged has none, and is dirty in any case.
	if subdir := string(p.repository.GetSubdirectory()); subdir != "" {
		if trees, absent := p.git.Lines(ctx, "rev-parse", commit+"^{tree}", commit+":"+subdir); absent == nil && len(trees) == 2 {
			refs = append(fmt.Appendf(nil, "%s refs/replace/%s\n", trees[1], trees[0]), refs...)
		}
	}
	return refs, err
}

// statusSettings matches the settings that decide which files git calls changed. No others leave the user's machine.
const statusSettings = `^(core\.(autocrlf|eol|filemode)|status\.showuntrackedfiles|diff\.ignoresubmodules)$`

// config returns a git configuration that has the user's statusSettings, and marks the submodules that are present as
// initialised.
func (p *historyPacker) config(ctx context.Context) []byte {
	config := []byte("# As in the checkout that was built.\n")
	settings, _ := p.git.Run(ctx, "config", "-z", "--get-regexp", statusSettings) // It fails if none is set.
	for record := range records(string(settings)) {
		key, value, hasValue := strings.Cut(record, "\n")
		section, name, _ := strings.Cut(key, ".")
		if !hasValue {
			value = "true"
		}
		config = fmt.Appendf(config, "[%s]\n\t%s = %s\n", section, name, quoteConfig(value))
	}
	// The address is the one in .gitmodules, since the user's own may hold a password.
	listing, _ := p.git.Run(ctx, "config", "-z", "--no-includes", "--file", filepath.Join(p.dir, ".gitmodules"), "--list") // Most trees have none.
	modules := map[string]string{}
	var names []string
	for record := range records(string(listing)) {
		key, value, _ := strings.Cut(strings.TrimPrefix(record, "submodule."), "\n")
		modules[key] = value
		if name, isPath := strings.CutSuffix(key, ".path"); isPath && isRepository(filepath.Join(p.dir, value)) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		config = fmt.Appendf(config, "[submodule %s]\n\tactive = true\n\turl = %s\n", quoteConfig(name), quoteConfig(modules[name+".url"]))
	}
	return config
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func quoteConfig(text string) string { return `"` + configEscapes.Replace(text) + `"` }
