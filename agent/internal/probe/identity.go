package probe

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/rootfs"
)

// packageDatabases change whenever a package's headers or libraries do.
var packageDatabases = []string{
	"var/lib/dpkg/status", "var/lib/rpm/Packages", "var/lib/rpm/Packages.db", "var/lib/rpm/rpmdb.sqlite",
	"usr/lib/sysimage/rpm/rpmdb.sqlite", "var/lib/pacman/local", "lib/apk/db/installed", "usr/include",
}

// ToolchainIdentity changes when a tool on searchPath does, or a program in commands, or a system header or library.
func (h Host) ToolchainIdentity(searchPath string, commands ...string) blob.Digest {
	id := newIdentity()
	searchPath = distinctDirs(searchPath)
	for _, name := range slices.Concat(toolNames, []string{"c++", "as", "ar", "mpicc", "perl"}, commands) {
		if filepath.IsAbs(name) {
			id.addFile(name)
		} else if name != "git" {
			id.addFile(h.Files.OnDisk(h.Files.LookPath(searchPath, name)))
		}
	}
	for _, database := range packageDatabases {
		id.addFile(h.Files.OnDisk("/" + database))
	}
	id.addPrefix(h.Files.OnDisk("/usr/local"))
	return id.sum()
}

// distinctDirs drops missing and duplicate directories from a PATH, because some forty tools are about to be searched for on it.
func distinctDirs(searchPath string) string {
	var seen []os.FileInfo
	return strings.Join(slices.DeleteFunc(filepath.SplitList(searchPath), func(dir string) bool {
		info, err := os.Stat(dir)
		if err != nil || slices.ContainsFunc(seen, func(earlier os.FileInfo) bool { return os.SameFile(earlier, info) }) {
			return true
		}
		seen = append(seen, info)
		return false
	}), ":")
}

// cpuFacts are the lines of /proc/cpuinfo that -march=native and -mcpu=native go by, on x86, Arm and POWER.
var cpuFacts = regexp.MustCompile(`(?m)^(vendor_id|cpu family|model|model name|cache size|flags|CPU implementer|CPU part|CPU variant|Features|cpu)\s*:.*$`)

// CPUIdentity differs between machines for which a compiler may tune differently.
func (h Host) CPUIdentity() string {
	facts := cpuFacts.FindAllString(h.read("proc/cpuinfo"), -1)
	slices.Sort(facts)
	return blob.Sum(fmt.Append(nil, h.Arch, slices.Compact(facts))).String()
}

// SDKIdentity changes when anything in an SDK does that a build could use.
func SDKIdentity(dir string) blob.Digest {
	id := newIdentity()
	id.addTree(dir, anyDepth)
	return id.sum()
}

var absolutePath = regexp.MustCompile(`(?:^|[\s=:,;"']|-[ILR]|-isystem)(/[^\s:,;"']+)`)

// NamedPaths returns the absolute paths in words, such as that of --with-hwloc=/opt/hwloc or of -L/opt/lib.
func NamedPaths(words []string) []string {
	var paths []string
	for _, match := range absolutePath.FindAllStringSubmatch(strings.Join(words, " "), -1) {
		paths = append(paths, filepath.Clean(match[1]))
	}
	return paths
}

// NamedPathsIdentity changes when something does at the NamedPaths of words.
// Paths for which ignore is true do not count.
func NamedPathsIdentity(words []string, ignore func(path string) bool) blob.Digest {
	id := newIdentity()
	text := strings.Join(words, " ")
	for _, path := range NamedPaths(words) {
		switch {
		case ignore(path), path == "/", disk.Within(path, "/usr") && !disk.Within(path, "/usr/local"):
		case !disk.IsDir(path):
			id.addFile(path)
		case len(rootfs.FS{}.Glob(path, "include", "lib", "lib64")) > 0:
			id.addPrefix(path)
		case strings.Contains(text, "-I"+path) || strings.Contains(path, "include"):
			id.addTree(path, anyDepth)
		default:
			id.addTree(path, 1)
		}
	}
	return id.sum()
}

const (
	anyDepth = 64
	// maxEntries keeps a path like /opt from costing each job minutes.
	maxEntries = 200_000
)

// identity hashes what stat says of files. A ctime cannot be set back, so an older file put in place shows too.
type identity struct {
	hash    hash.Hash
	walked  map[[2]uint64]bool
	entries int
}

func newIdentity() *identity { return &identity{hash: sha256.New(), walked: map[[2]uint64]bool{}} }

func (id *identity) sum() blob.Digest { return blob.Digest(id.hash.Sum(nil)) }

func (id *identity) addFile(path string) {
	var st syscall.Stat_t
	if syscall.Stat(path, &st) == nil {
		id.add(path, &st)
	}
}

func (id *identity) add(path string, st *syscall.Stat_t) {
	fmt.Fprintln(id.hash, path, st.Size, st.Mtim.Nano(), st.Ctim.Nano())
}

func (id *identity) addPrefix(prefix string) {
	id.addTree(prefix+"/include", anyDepth)
	for _, dir := range (rootfs.FS{}).Glob(prefix, "lib", "lib64", "lib/*-linux-gnu", "lib*/pkgconfig", "share/aclocal") {
		id.addTree(dir, 1)
	}
}

// addTree follows symlinks, as a compiler would.
func (id *identity) addTree(path string, depth int) {
	var st syscall.Stat_t
	id.entries++
	if id.entries > maxEntries || syscall.Stat(path, &st) != nil {
		return
	}
	if st.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		id.add(path, &st)
		return
	}
	inode := [2]uint64{st.Dev, st.Ino}
	if depth == 0 || id.walked[inode] {
		return
	}
	id.walked[inode] = true
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains([]string{"doc", "man", "samples", ".git"}, name) && !strings.HasPrefix(name, "nsight") {
			id.addTree(path+"/"+name, depth-1)
		}
	}
}
