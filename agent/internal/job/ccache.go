package job

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/warm"
	"github.com/kiln/kiln/internal/cas/tree"
)

const statsLog = ".kiln-ccache-stats"

// addCcache adds the ccache of the node or the image, if that has one, to what a step's process gets.
func (p *pass) addCcache(step *warm.Step, d stepDescriptor) (err error) {
	node, vars := p.job.Node, p.env.Vars
	program := ccache.Find(p.env.Machine.GetTools(), p.env.Files)
	if program == "" || vars[ccache.Disable] != "" {
		return nil
	}
	if p.cache == nil {
		p.cache, err = node.Ccaches.For(ccache.Job{Owner: p.env.Assignment.GetOwner(), Recipe: p.env.Spec.GetRecipeName(), Identity: digestOfVariables(vars),
			Program: program, System: p.env.Files, Tools: p.env.Machine.GetTools(),
			Path: vars["PATH"], Commands: []string{vars["CC"], vars["CXX"]}, Clean: p.env.Spec.GetClean()}, jobenv.SandboxTop)
		if err != nil {
			return fmt.Errorf("preparing ccache: %w", err)
		}
	}
	variables := jobenv.ParseVariables(strings.Join(step.Process.Env, "\x00"))
	for _, variable := range p.cache.Env {
		if _, set := variables[variable.GetName()]; !set {
			variables[variable.GetName()] = variable.GetValue()
		}
	}
	if d.compiles {
		variables[ccache.StatsVariable], step.Cache = p.env.Places.Temp+"/"+statsLog, p.cache
		variables.Prepend("PATH", p.cache.Compilers)
		step.Process.Binds = append(step.Process.Binds, p.nvccBinds()...)
	}
	step.Process.Env = variables.List()
	shareCcache(&step.Process, program)
	step.Process.Binds = append(step.Process.Binds, p.cache.Binds...)
	return nil
}

// shareCcache shows a process the node's ccache, even if that is in a home directory.
func shareCcache(process *sandbox.Process, program string) {
	if program != "" && process.Image == nil {
		process.Shared = append(process.Shared, program)
	}
}

// nvccBinds returns the mounts that put ccache in front of nvcc, if the tree has CUDA sources. CMake and Meson call ccache by themselves.
func (p *pass) nvccBinds() []sandbox.Bind {
	cuda := slices.IndexFunc(p.env.SDKs, func(view *jobenv.SDK) bool { return view.GetName() == "cuda" })
	if cuda < 0 || p.env.System.OutOfTree {
		return nil
	}
	if err := p.job.Node.Trees.Walk(p.env.Tree(), func(_ string, entry tree.Entry) error {
		if path.Ext(entry.Name) == ".cu" {
			return fs.SkipAll
		}
		return nil
	}); !errors.Is(err, fs.SkipAll) {
		return nil
	}
	return p.cache.InPlaceOfNvcc(p.env.SDKs[cuda].Home)
}

// releaseCcache releases the job's cache, and adds its hits and misses to the result.
func (p *pass) releaseCcache() {
	if p.cache != nil {
		stats, _ := readLeftFile(p.env.Dirs.Temp(), statsLog) // An old ccache writes none.
		p.cache.Release()
		p.job.result.CompilerCache = ccache.Count(stats)
	}
}
