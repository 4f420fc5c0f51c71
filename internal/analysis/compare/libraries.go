package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"

	"github.com/kiln/kiln/internal/analysis/elfcheck"
	"github.com/kiln/kiln/internal/cas/blob"
)

// ABI says whether what was linked against A's libraries can run with B's, as far as their symbol tables tell.
type ABI string

// The verdicts on an ABI.
const (
	Kept   ABI = "kept"
	Broken ABI = "broken"
	// Unknown is for installed files that are missing, or cannot be read.
	Unknown ABI = "unknown"
	// Unrelated is for two architectures.
	Unrelated ABI = "unrelated"
)

// Library is a shared library that only one job installed, or whose SONAME, symbols, versions or dependencies have changed.
type Library struct {
	// Path is the library's path in job B, or in job A if B lacks it.
	Path     string   `json:"path"`
	Kind     Kind     `json:"change"`
	SONAMEA  string   `json:"soname_a,omitempty"`
	SONAMEB  string   `json:"soname_b,omitempty"`
	Breaks   bool     `json:"breaks"`
	Versions []Change `json:"versions,omitempty"`
	Symbols  []Change `json:"symbols,omitempty"`
	Needs    []Change `json:"needs,omitempty"`
}

type installedLibrary struct {
	*elfcheck.Library
	path string
}

// name is what a program asks the loader for.
func (l *installedLibrary) name() string { return cmp.Or(l.SONAME, path.Base(l.path)) }

var (
	libraryFile = regexp.MustCompile(`\.so(\.\d[^/]*)?$`)
	// versionSuffix matches the version suffix of libfoo.so.1, and of libtool's libfoo-1.2.so.
	versionSuffix = regexp.MustCompile(`(-\d[\d.]*)?\.so(\..*)?$`)
)

// pairingKeys are the keys by which a library of job A is paired with one of job B, the most reliable first.
var pairingKeys = []func(*installedLibrary) string{
	func(l *installedLibrary) string { return path.Join(path.Dir(l.path), l.name()) },
	(*installedLibrary).name,
	func(l *installedLibrary) string { return l.path },
	func(l *installedLibrary) string { return versionSuffix.ReplaceAllString(l.name(), "") },
}

func (p *Pair) compareLibraries(a, b Side, before, after files, blobs *blob.Store) error {
	gaps := len(p.Missing)
	old, err := p.readLibraries(a, before, blobs)
	if err != nil {
		return err
	}
	fresh, err := p.readLibraries(b, after, blobs)
	if err != nil {
		return err
	}
	allRead, oneArch := len(p.Missing) == gaps, p.A.Arch == p.B.Arch
	for _, pairingKey := range pairingKeys {
		old, fresh = p.comparePairs(old, fresh, pairingKey, oneArch)
	}
	for _, l := range old { // Its successor may be one that could not be read.
		p.Libraries = append(p.Libraries, Library{Path: l.path, Kind: Removed, SONAMEA: l.SONAME, Breaks: oneArch && allRead})
	}
	for _, l := range fresh {
		p.Libraries = append(p.Libraries, Library{Path: l.path, Kind: Added, SONAMEB: l.SONAME})
	}
	switch {
	case !oneArch:
		p.ABI = Unrelated
	case slices.ContainsFunc(p.Libraries, func(l Library) bool { return l.Breaks }):
		p.ABI = Broken
	case !allRead:
		p.ABI = Unknown
	default:
		p.ABI = Kept
	}
	return nil
}

// comparePairs compares the libraries whose keys are equal, and returns those that found no partner.
func (p *Pair) comparePairs(old, fresh []*installedLibrary, pairingKey func(*installedLibrary) string, oneArch bool) (_, _ []*installedLibrary) {
	waiting, taken := map[string][]*installedLibrary{}, map[*installedLibrary]bool{}
	for _, l := range fresh {
		waiting[pairingKey(l)] = append(waiting[pairingKey(l)], l)
	}
	for _, l := range old {
		if key := pairingKey(l); len(waiting[key]) > 0 {
			successor := waiting[key][0]
			waiting[key], taken[l], taken[successor] = waiting[key][1:], true, true
			if library, differs := compareLibrary(l, successor, oneArch); differs {
				p.Libraries = append(p.Libraries, library)
			}
		}
	}
	isTaken := func(l *installedLibrary) bool { return taken[l] }
	return slices.DeleteFunc(old, isTaken), slices.DeleteFunc(fresh, isTaken)
}

func (p *Pair) readLibraries(s Side, among files, blobs *blob.Store) (libraries []*installedLibrary, err error) {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(among)), func(path string) bool { return !among[path].Kind.IsFile() || !libraryFile.MatchString(path) })
	isHeld := func(path string) bool {
		_, held := blobs.Size(among[path].Digest)
		return held
	}
	if absent := slices.DeleteFunc(slices.Clone(paths), isHeld); len(absent) > 0 {
		if err := s.Fetch(absent); err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		if library, err := readLibrary(blobs.Path(among[path].Digest), among[path].Size); err == nil {
			libraries = append(libraries, &installedLibrary{library, path})
		} else if !errors.Is(err, elfcheck.ErrNoLibrary) {
			p.addGap("files", fmt.Sprintf("%s of %s cannot be read: %v", path, s.Label, err))
		}
	}
	return libraries, nil
}

func readLibrary(onDisk string, size int64) (*elfcheck.Library, error) {
	file, err := os.Open(onDisk)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return elfcheck.ReadLibrary(file, size)
}
