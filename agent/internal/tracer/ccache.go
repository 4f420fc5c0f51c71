package tracer

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
)

// compilePhase says which part of a run of ccache a process is.
type compilePhase uint8

const (
	outsideCcache compilePhase = iota
	preprocessing
	compiling
)

// compile is one run of ccache. On a hit only the preprocessor runs, and ccache hashes only the sources
// and headers. So on a miss the tracer notes what else the compiler needed. It is guarded by the recorder's lock.
type compile struct {
	process *process
	argv    []string
	// touched records how each of the two phases has touched a file.
	touched [compiling + 1]map[*file]trace.How
}

// followCompile updates the role that a process has in a run of ccache, when the process calls exec.
func (c *call) followCompile(l launch, next *inherited) {
	p := c.process
	switch {
	case next.phase != outsideCcache:
	case l.isCompiled && filepath.Base(l.file.path) == "ccache":
		next.compile = &compile{process: p, argv: c.memory.texts(l.argv, math.MaxInt)}
	case next.compile == nil:
	case next.compile.process == p: // ccache gives way to the compiler for what it cannot cache.
		next.compile = nil
	case slices.Contains(c.memory.texts(l.argv, math.MaxInt), "-E"):
		next.phase = preprocessing
	default:
		next.phase = compiling
	}
}

func (c *compile) touch(f *file, phase compilePhase, how trace.How) {
	if c.touched[phase] == nil {
		c.touched[phase] = map[*file]trace.How{}
	}
	c.touched[phase][f] |= how
}

func (c *compile) finish(of *command) {
	of.CacheHit = of.CacheHit || c.touched[compiling] == nil
	included := map[string]bool{}
	for f, how := range c.touched[compiling] {
		if how&trace.Write != 0 || !c.isUncached(f, how) {
			continue
		}
		f.uncached = true
		if f.area == inWorkspace {
			included[filepath.Base(f.path)] = true
		}
	}
	// A file of the same name, earlier on the assembler's search path, would take the place of one that it has read.
	for f := range c.touched[compiling] {
		f.uncached = f.uncached || included[filepath.Base(f.path)]
	}
}

func (c *compile) isUncached(f *file, how trace.How) bool {
	earlier, reads := c.touched[preprocessing][f], how&trace.Read != 0
	switch {
	case f.area == onNode && (earlier == 0 || !trace.IsHeader(f.path)):
		return true
	case !reads, strings.HasPrefix(f.name, trace.Temp+"/"):
		return false
	case earlier&trace.Read == 0: // As for the assembler's .incbin.
		return true
	case f.area == onNode && strings.HasPrefix(f.path, "/usr/"):
		return true
	}
	// An option can name a file that the preprocessor reads and does not show, such as a sanitizer's ignore list.
	name := filepath.Base(f.path)
	return slices.ContainsFunc(c.argv, func(arg string) bool {
		return strings.HasSuffix(arg, name) && strings.HasPrefix(arg, "-") && strings.Contains(arg, "=") && !strings.HasPrefix(arg, "-D")
	})
}
