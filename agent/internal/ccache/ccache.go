// Package ccache puts the node's ccache between a job and its compilers, so that a build in a new workspace is fast.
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

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

//go:embed preprocess.sh
var preprocessScript []byte

//go:embed compile.sh
var compileScript []byte

// Caches are a node's compiler caches, one for each user. It is safe for concurrent use.
type Caches struct {
	dir, program, cpu string
	// compilers are the names of the node's compilers.
	compilers []string
	sandboxed bool
	maxBytes  int64

	mu    sync.Mutex
	inUse map[string]int
}

// Open keeps the caches in dir, each of at most maxBytes. It returns nil on a machine that has no ccache.
func Open(dir string, machine *kilnv1.Machine, cpu string, maxBytes int64) (*Caches, error) {
	c := &Caches{dir: dir, cpu: cpu, maxBytes: maxBytes, sandboxed: machine.GetUnsandboxed() == "", inUse: map[string]int{},
		compilers: []string{"cc", "c++", "gcc", "g++", "clang", "clang++"}}
	for _, tool := range machine.GetTools() {
		c.compilers = append(c.compilers, tool.GetName())
		if tool.GetName() == "ccache" {
			c.program, _ = filepath.EvalSymlinks(tool.GetPath())
		}
	}
	if c.program == "" {
		return nil, nil
	}
	return c, disk.RemoveAll(dir + "/kits")
}

// Job describes the job that needs a cache.
type Job struct {
	Owner, Recipe string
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
	// Shared is the path of ccache itself, which the sandbox must show even if it is in a home directory.
	Shared string
	// Compilers goes in front of the PATH of the steps that compile. configure must not
	// find them there: it would write their paths into what is installed.
	Compilers string
	// Dirs hold the cache and its settings.
	Dirs []string
	// Release must be called when the job's last step has ended.
	Release func()

	supportDir string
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
	use := &JobCache{Shared: c.program, supportDir: supportDir, clean: job.Clean,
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
		use.Env = append(use.Env, &kilnv1.Variable{Name: "CMAKE_" + language + "_COMPILER_LAUNCHER", Value: c.program})
	}
	return use, nil
}

// cacheable matches the compilers that get a wrapper. nvcc does not, since makefiles find the toolkit from `which nvcc`.
var cacheable = regexp.MustCompile(`^([\w.-]+-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?$`)

// supportDir returns a directory of the files that ccache needs for a job, made once for each identity.
func (c *Caches) supportDir(job Job) (string, error) {
	identity := fmt.Appendln(nil, job.Identity, c.cpu) // -march=native is only a word to ccache.
	dir := filepath.Join(c.dir, "kits", blob.Sum(identity).String()[:24])
	c.mu.Lock()
	defer c.mu.Unlock()
	if disk.Exists(dir) {
		return dir, nil
	}
	err := errors.Join(os.MkdirAll(dir+"/bin", 0o700), os.WriteFile(dir+"/identity", identity, 0o600),
		os.WriteFile(dir+"/ccache.conf", nil, 0o600), os.WriteFile(dir+"/preprocess", preprocessScript, 0o700),
		os.WriteFile(dir+"/compile", compileScript, 0o700), os.WriteFile(dir+"/nvcc", nvccScript(c.program), 0o700))
	names := slices.Concat(c.compilers, strings.Fields(strings.Join(job.Commands, " ")))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if cacheable.MatchString(name) && probe.LookPath(job.Path, name) != "" {
			err = errors.Join(err, os.Symlink(c.program, dir+"/bin/"+name))
		}
	}
	if err != nil {
		return "", errors.Join(err, disk.RemoveAll(dir))
	}
	return dir, nil
}
