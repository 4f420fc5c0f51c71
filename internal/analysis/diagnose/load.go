package diagnose

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/analysis/finding"
)

//go:embed rules/*.yaml
var builtinFiles embed.FS

var builtinList = sync.OnceValue(func() []*rule {
	var list []*rule
	names, _ := fs.Glob(builtinFiles, "rules/*.yaml")
	for _, name := range names {
		text, _ := builtinFiles.ReadFile(name)
		rules, err := parseRules(name, text, nil)
		if err != nil {
			panic(err)
		}
		list = append(list, rules...)
	}
	return list
})

// knownKinds returns the kinds that a site's rules may name. A built-in rule adds a kind just by naming it.
func knownKinds() []string {
	kinds := slices.Clone(finding.Kinds)
	for _, r := range builtinList() {
		if !slices.Contains(kinds, r.kind) {
			kinds = append(kinds, r.kind)
		}
	}
	return kinds
}

var builtin = sync.OnceValue(func() *Rules { return newRules(builtinList()) })

// Builtin returns the rules that come with kiln. The first call parses them.
func Builtin() *Rules { return builtin() }

// Load returns the rules in files, or in the *.yaml of directories, followed by the built-in ones.
func Load(paths ...string) (*Rules, error) {
	if len(paths) == 0 {
		return Builtin(), nil
	}
	var list []*rule
	for _, path := range paths {
		rules, err := loadPath(path)
		if err != nil {
			return nil, err
		}
		list = append(list, rules...)
	}
	return newRules(append(list, builtinList()...)), nil
}

func loadPath(path string) ([]*rule, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return loadFile(path)
	}
	var list []*rule
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		rules, err := loadFile(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		list = append(list, rules...)
	}
	return list, nil
}

func loadFile(path string) ([]*rule, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read rules: %w", err)
	}
	return parseRules(path, text, knownKinds())
}
