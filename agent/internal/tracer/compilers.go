package tracer

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/trace"
)

// compilerName matches the compilers of C, its relatives and Fortran, with a triplet before or a version after. Wrappers like mpicc start one of them.
var compilerName = regexp.MustCompile(`(^|-)(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|nvcc|nvc|nvc\+\+|hipcc|icc|icpc|icx|icpx|xl[cC](_r)?|gfortran|f95|flang(-new)?|ifx|ifort|nvfortran)(-[\d.]+)?$`)

var sourceExtensions = []string{".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".hip"}

// noteCompiler records a call of a compiler, for editors and for remedies. It leaves out what that call starts in turn.
func (c *call) noteCompiler(l launch, next *inherited) {
	name, skipped := filepath.Base(l.path), 0
	if name == "ccache" && len(l.firstArgs) > 1 {
		name, skipped = filepath.Base(l.firstArgs[1]), 1
	}
	if !c.recorder.options.Recipes || next.inCompiler || !compilerName.MatchString(name) {
		return
	}
	next.inCompiler = true
	argv := c.memory.texts(l.argv, math.MaxInt)
	if len(argv) <= skipped || slices.Contains(argv, "-E") || slices.Contains(argv, "-M") || slices.Contains(argv, "-MM") {
		return
	}
	call := trace.CompilerCall{Dir: c.process.workingDir(c.thread)}
	for _, word := range argv[skipped:] {
		call.Argv = append(call.Argv, expandArgument(call.Dir, word)...)
	}
	for _, word := range call.Argv[1:] {
		if !strings.HasPrefix(word, "-") && slices.Contains(sourceExtensions, filepath.Ext(word)) {
			call.Sources = append(call.Sources, word)
		}
	}
	c.recorder.update(c.process, func(command *command) { command.CompilerCalls = append(command.CompilerCalls, call) })
}

// expandArgument returns the arguments in the file that "@FILE" names. Any other word stands for itself.
func expandArgument(dir, word string) []string {
	const largest = 1 << 20
	file, isFile := strings.CutPrefix(word, "@")
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	if !isFile {
		return []string{word}
	} else if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return []string{word}
	}
	text, _ := os.ReadFile(file) // The compiler reports that.
	words, _ := shellquote.Split(string(text))
	return words
}
