// Package ccache puts ccache between a job and its compilers, so that a build in a new workspace is fast.
package ccache

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

//go:embed preprocess.sh
var preprocessScript []byte

//go:embed compile.sh
var compileScript []byte

// Caches are a node's compiler caches, one for each user. It is safe for concurrent use.
type Caches struct {
	dir, cpu  string
	sandboxed bool
	maxBytes  int64

	mu    sync.Mutex
	inUse map[string]int
}

// Open keeps the caches in dir, each of at most maxBytes.
func Open(dir string, sandboxed bool, cpu string, maxBytes int64) (*Caches, error) {
	return &Caches{dir: dir, cpu: cpu, maxBytes: maxBytes, sandboxed: sandboxed, inUse: map[string]int{}}, disk.RemoveAll(dir + "/kits")
}

// Find returns the real path of the ccache among a system's tools, or "" if it has none.
func Find(tools []*kilnv1.Tool, system rootfs.FS) (program string) {
	if i := slices.IndexFunc(tools, func(tool *kilnv1.Tool) bool { return tool.GetName() == "ccache" }); i >= 0 {
		program, _ = system.Resolve(tools[i].GetPath())
	}
	return program
}

// Job describes the job that needs a cache.
type Job struct {
	Owner, Recipe string
	// Program is the ccache in System, which is the node's or an image's. Tools are those of System.
	Program string
	System  rootfs.FS
	Tools   []*kilnv1.Tool
	// Identity changes with the environment, which can affect a compiler in ways that ccache does not know.
	Identity blob.Digest
	// Path is the job's PATH, and Commands are its CC and CXX.
	Path     string
	Commands []string
	// Clean makes the job fill the cache but take nothing from it.
	Clean bool
}

// JobCache tells one job's processes how to reach their cache. Its paths are as those processes see them.
type JobCache struct {
	// Env and Binds are for every step, since CMake and Meson note at configure that there is a ccache.
	// Env turns ccache off. A step turns it on once it has begun an Epoch.
	Env   []*kilnv1.Variable
	Binds []sandbox.Bind
	// Compilers goes in front of the PATH of the steps that compile. configure must not
	// find them there: it would write their paths into what is installed.
	Compilers string
	// Dirs hold the cache and its settings.
	Dirs []string
	// Release must be called when the job's last step has ended.
	Release func()

	supportDir string
	system     rootfs.FS
	// epochs is the common prefix of the paths of the job's epochs. clean is true until a clean build has dropped them.
	epochs string
	clean  bool
}

// The variables that turn ccache off, and that have it hash further files.
const (
	Disable    = "CCACHE_DISABLE"
	ExtraFiles = "CCACHE_EXTRAFILES"
)

// For prepares a job's cache. top is the directory of the sandbox that it may mount below.
func (c *Caches) For(job Job, top string) (*JobCache, error) {
	cache := filepath.Join(c.dir, "users", blob.Sum([]byte(job.Owner)).String()[:24])
	supportDir, err := c.supportDir(job)
	if err != nil {
		return nil, err
	}
	use := &JobCache{system: job.System, supportDir: supportDir, clean: job.Clean,
		epochs: filepath.Join(c.epochsOf(cache), blob.Sum(fmt.Append(nil, job.Recipe, job.Identity)).String()[:24])}
	if use.Release, err = c.hold(cache); err != nil {
		return nil, err
	}
	if c.sandboxed {
		use.Binds = []sandbox.Bind{{From: cache, To: top + "/cache", Writable: true}, {From: supportDir, To: top + "/ccache"}}
		cache, supportDir = use.Binds[0].To, use.Binds[1].To
	}
	use.Compilers, use.Dirs = supportDir+"/bin", []string{cache, supportDir}
	use.Env = []*kilnv1.Variable{
		{Name: "CCACHE_DIR", Value: cache},
		{Name: "CCACHE_MAXSIZE", Value: fmt.Sprintf("%dKi", max(1, c.maxBytes>>10))},
		{Name: "CCACHE_CONFIGPATH", Value: supportDir + "/ccache.conf"}, // It is empty, and keeps the site's out.
		{Name: Disable, Value: "1"},
		{Name: ExtraFiles, Value: supportDir + "/identity"},
		{Name: "CCACHE_PREFIX", Value: supportDir + "/compile"},
		{Name: "CCACHE_PREFIX_CPP", Value: supportDir + "/preprocess"},
		{Name: "CCACHE_NODIRECT", Value: "1"},                // The direct mode misses a new header that shadows another.
		{Name: "CCACHE_SLOPPINESS", Value: "system_headers"}, // Without that mode, this only saves a stat of each.
	}
	for _, language := range []string{"C", "CXX", "CUDA"} {
		use.Env = append(use.Env, &kilnv1.Variable{Name: "CMAKE_" + language + "_COMPILER_LAUNCHER", Value: job.Program})
	}
	return use, nil
}

// cacheable matches the compilers that get a wrapper. nvcc does not, since makefiles find the toolkit from `which nvcc`.
var cacheable = regexp.MustCompile(`^([\w.-]+-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?$`)

// compilers returns the names of the job's compilers that get a wrapper.
func (job Job) compilers() []string {
	names := append([]string{"cc", "c++", "gcc", "g++", "clang", "clang++"}, strings.Fields(strings.Join(job.Commands, " "))...)
	for _, tool := range job.Tools {
		names = append(names, tool.GetName())
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return !cacheable.MatchString(name) || job.System.LookPath(job.Path, name) == ""
	})
}

// supportDir returns a directory of the files that ccache needs for a job, made once for each identity.
func (c *Caches) supportDir(job Job) (string, error) {
	names := job.compilers()
	identity := fmt.Appendln(nil, job.Identity, c.cpu, job.Program, names) // -march=native is only a word to ccache.
	dir := filepath.Join(c.dir, "kits", blob.Sum(identity).String()[:24])
	c.mu.Lock()
	defer c.mu.Unlock()
	if disk.Exists(dir) {
		return dir, nil
	}
	err := errors.Join(os.MkdirAll(dir+"/bin", 0o700), os.WriteFile(dir+"/identity", identity, 0o600),
		os.WriteFile(dir+"/ccache.conf", nil, 0o600), os.WriteFile(dir+"/preprocess", preprocessScript, 0o700),
		os.WriteFile(dir+"/compile", compileScript, 0o700), os.WriteFile(dir+"/nvcc", nvccScript(job.Program), 0o700))
	for _, name := range names {
		err = errors.Join(err, os.Symlink(job.Program, dir+"/bin/"+name))
	}
	if err != nil {
		return "", errors.Join(err, disk.RemoveAll(dir))
	}
	return dir, nil
}
