package sdk

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/recipe/constraint"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var gccGuard = regexp.MustCompile(`(?m)^\s*#\s*if\s+(__GNUC__\s*>\s*(\d+)).*\s+#\s*error.*unsupported GNU version`)

// newestGCCs is the fallback for a toolkit whose header cannot be read.
var newestGCCs = []struct {
	cuda string
	gcc  int
}{
	{">=11.5, <=11.8", 11}, {">=12.0, <=12.3", 12}, {">=12.4, <=12.6", 13}, {">=12.7, <=12.9", 14}, {">=13.0, <=13.2", 15},
}

// refusedCompiler is a host's gcc that is too new for nvcc.
type refusedCompiler struct {
	gcc      *kilnv1.Tool
	newest   int
	evidence string
	// older is the host's newest g++ that nvcc accepts, or nil.
	older *kilnv1.Tool
}

func (r *Report) isCUDA() bool {
	return len(r.glob("bin/nvcc", "include/cuda.h", "include/cuda_runtime.h", "targets/*/include/cuda.h", "targets/*/include/cuda_runtime.h",
		"include/crt/host_config.h", "lib*/stubs/libcuda.so")) > 0
}

// refusedCompiler checks the gcc on PATH, which nvcc runs whatever CC says.
func (r *Report) refusedCompiler() *refusedCompiler {
	newest, evidence := r.newestGCC()
	at := slices.IndexFunc(r.host.Tools, func(tool *kilnv1.Tool) bool { return tool.GetName() == "gcc" })
	if newest == 0 || at < 0 || major(r.host.Tools[at]) <= newest {
		return nil
	}
	refused := &refusedCompiler{gcc: r.host.Tools[at], newest: newest, evidence: evidence}
	for _, tool := range r.host.Tools {
		if strings.HasPrefix(tool.GetName(), "g++") && major(tool) <= newest && major(tool) > major(refused.older) {
			refused.older = tool
		}
	}
	return refused
}

// newestGCC returns 0 if the toolkit sets no limit that kiln knows of.
func (r *Report) newestGCC() (newest int, evidence string) {
	for _, name := range r.glob("include/crt/host_config.h", "targets/*/include/crt/host_config.h") {
		if match := gccGuard.FindStringSubmatch(r.readText(filepath.Join(r.root, name))); match != nil {
			newest, _ = strconv.Atoi(match[2])
			return newest, name + ": #if " + match[1] + ": #error unsupported GNU version"
		}
	}
	toolkit, err := probe.Host{Files: r.host.Files}.SDKAt("cuda", r.root)
	if err != nil || !r.has("bin/nvcc") {
		return 0, ""
	}
	for _, row := range newestGCCs {
		if releases, err := constraint.ParseConstraint(row.cuda); err == nil && releases.Allows(toolkit.GetVersion()) {
			return row.gcc, fmt.Sprintf("CUDA %s supports gcc up to %d", toolkit.GetVersion(), row.gcc)
		}
	}
	return 0, ""
}

func major(tool *kilnv1.Tool) int {
	first, _, _ := strings.Cut(tool.GetVersion(), ".")
	number, _ := strconv.Atoi(first)
	return number
}

func (r *Report) compilerFault() fault {
	c := r.compiler
	f := fault{
		kind: finding.CUDAHostCompiler, severity: finding.Error, subject: "gcc", traits: []string{"gcc", strconv.Itoa(c.newest)},
		wrong:       fmt.Sprintf("%s supports gcc up to %d, and the host's is %s", r.label, c.newest, c.gcc.GetVersion()),
		consequence: "nvcc will refuse to compile with it",
		remedy:      fmt.Sprintf("Install g++-%d and set NVCC_PREPEND_FLAGS='-ccbin g++-%[1]d', or use a newer toolkit.", c.newest),
		evidence:    []string{c.evidence, c.gcc.GetPath() + " is version " + c.gcc.GetVersion()},
	}
	if c.older != nil {
		f.repaired = "nvcc was told to use " + c.older.GetPath()
		f.remedy = fmt.Sprintf("Set NVCC_PREPEND_FLAGS='-ccbin %s', or use a newer toolkit.", c.older.GetPath())
	}
	return f
}

func (c *refusedCompiler) defaults() []*kilnv1.Variable {
	if c == nil || c.older == nil {
		return nil
	}
	return []*kilnv1.Variable{
		{Name: "NVCC_PREPEND_FLAGS", Value: "-ccbin " + c.older.GetPath()},
		{Name: "CUDAHOSTCXX", Value: c.older.GetPath()}, // CMake passes a -ccbin of its own.
	}
}
