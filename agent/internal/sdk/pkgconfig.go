package sdk

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const longestPath = 4096

var (
	pkgConfigVariable = regexp.MustCompile(`(?m)^([\w.]+)[ \t]*=[ \t]*"?(.*?)"?\s*$`)
	pkgConfigFlags    = regexp.MustCompile(`(?mi)^([\w.]+[ \t]*=|(Libs|Cflags)(\.private)?:).*$`)
	// absolutePath leaves a slash at the end alone, since a variable may follow it.
	absolutePath = regexp.MustCompile(`([=\s"',:]|[\s:]-[ILR])((?:/(?:\\ |[^\s"',:$/])+)+)`)
	// belowPrefix is where a package keeps its .pc files.
	belowPrefix = regexp.MustCompile(`(^|/)(lib|lib64|share|lib/[^/]+-linux-gnu)/pkgconfig$`)
)

// pkgConfig is a .pc file.
type pkgConfig struct {
	*relocation
	name, text string
	variables  map[string]string
}

func (l *relocation) readPkgConfig(name string) *pkgConfig {
	dir := filepath.Dir(name)
	variables := map[string]string{"pcfiledir": l.full(dir)}
	p := &pkgConfig{l, name, l.readText(filepath.Join(l.root, name)), variables}
	for _, match := range pkgConfigVariable.FindAllStringSubmatch(p.text, -1) {
		variables[match[1]] = p.expand(match[2])
	}
	if prefix := variables["prefix"]; p.isGone(prefix) {
		l.learn(prefix, prefixOf(dir))
	}
	if libdir, parent := variables["libdir"], filepath.Dir(dir); p.isGone(libdir) && filepath.Base(libdir) == filepath.Base(parent) {
		l.learn(libdir, parent)
	}
	return p
}

func (p *pkgConfig) expand(value string) string {
	room := longestPath
	return os.Expand(strings.ReplaceAll(value, `\ `, " "), func(variable string) string {
		room -= len(p.variables[variable])
		if room < 0 {
			return ""
		}
		return p.variables[variable]
	})
}

// prefixOf returns the top of the package that keeps its .pc files in dir.
func prefixOf(dir string) string {
	if belowPrefix.MatchString(dir) {
		return filepath.Clean(belowPrefix.ReplaceAllString(dir, ""))
	}
	return filepath.Dir(dir)
}

// judge checks only the paths that it can find in the SDK. Others, such as a sysconfdir, may never have existed.
func (p *pkgConfig) judge() staleFile {
	file := staleFile{name: p.name, original: p.text, lostDirs: p.lostDirs()}
	corrected := pkgConfigFlags.ReplaceAllStringFunc(p.text, func(line string) string {
		return absolutePath.ReplaceAllStringFunc(line, func(mention string) string {
			match := absolutePath.FindStringSubmatch(mention)
			old := strings.ReplaceAll(match[2], `\ `, " ")
			name, found := p.locate(old)
			if !found || !p.isGone(old) {
				return mention
			}
			if !slices.Contains(file.stalePaths, old) {
				file.stalePaths = append(file.stalePaths, old)
			}
			return match[1] + strings.ReplaceAll(p.full(name), " ", `\ `)
		})
	})
	file.corrected = func(string) string { return corrected }
	return file
}
