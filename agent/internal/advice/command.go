package advice

import (
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/internal/analysis/diagnose"
)

// command is a call of a compiler, taken apart. Its paths are absolute.
type command struct {
	dir, output          string
	sources              []string
	includeDirs, libDirs []string
	// inputs are the objects, the libraries' files and the -l options, in their order.
	inputs []string
	isLink bool
}

func parseCommand(call trace.CompilerCall) command {
	c := command{dir: call.Dir, isLink: !slices.Contains(call.Argv, "-c")}
	for args := call.Argv[min(1, len(call.Argv)):]; len(args) > 0; args = args[1:] {
		word := args[0]
		if slices.Contains([]string{"-o", "-I", "-L", "-l", "-isystem", "-iquote", "-MF", "-MT"}, word) && len(args) > 1 {
			word, args = word+args[1], args[1:]
		}
		c.add(word)
	}
	if c.output == "" && !c.isLink && len(c.sources) > 0 {
		c.output = path.Join(c.dir, stem(c.sources[0])+".o")
	}
	return c
}

func (c *command) add(word string) {
	for _, option := range []string{"-I", "-isystem", "-iquote", "-J"} {
		if dir, ok := strings.CutPrefix(word, option); ok {
			c.includeDirs = append(c.includeDirs, absolute(c.dir, dir))
		}
	}
	switch {
	case strings.HasPrefix(word, "-o"):
		c.output = absolute(c.dir, word[2:])
	case strings.HasPrefix(word, "-L"):
		c.libDirs = append(c.libDirs, absolute(c.dir, word[2:]))
	case strings.HasPrefix(word, "-l"):
		c.inputs = append(c.inputs, word)
	case strings.HasPrefix(word, "-"):
	case isSource(word):
		c.sources = append(c.sources, absolute(c.dir, word))
	case path.Ext(word) == ".o" || libraryName(word) != "":
		c.inputs = append(c.inputs, absolute(c.dir, word))
	}
}

// links returns the position of a library among the command's inputs, or -1.
func (c *command) links(library string) int {
	name := libraryName(library)
	return slices.IndexFunc(c.inputs, func(input string) bool { return input == "-l"+name || libraryName(input) == name })
}

// failedCommand picks a cause's call among those that have failed.
func (a *adviser) failedCommand(cause diagnose.Cause) command {
	var fitting []command
	for _, call := range a.FailedCalls {
		c := parseCommand(call)
		compilesUnit := slices.ContainsFunc(c.sources, func(source string) bool { return path.Base(source) == path.Base(cause.Unit) })
		if compilesUnit || cause.Unit == "" && c.isLink && productName(c.output) == productName(cause.Target) {
			fitting = append(fitting, c)
		}
	}
	if len(fitting) == 0 && len(a.FailedCalls) == 1 {
		return parseCommand(a.FailedCalls[0])
	} else if len(fitting) == 0 {
		return command{}
	}
	return fitting[0]
}

// commandOf returns the call that has made a file, or the zero command.
func (a *adviser) commandOf(file string) command {
	if a.commands == nil {
		a.commands = map[string]command{}
		for _, call := range a.Calls {
			c := parseCommand(call)
			a.commands[c.output] = c
		}
	}
	return a.commands[file]
}

// objectOf returns what a source file has been compiled into, or "".
func (a *adviser) objectOf(source string) (object string) {
	a.commandOf("")
	for output, c := range a.commands {
		if slices.Contains(c.sources, source) && a.exists(output) { // An earlier build's call may have been undone.
			object = max(object, output)
		}
	}
	return object
}

// stem returns a file's name without its directory and its last extension.
func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

func isFortran(file string) bool {
	return slices.Contains([]string{".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08"}, strings.ToLower(path.Ext(file)))
}

func isSource(file string) bool {
	return isFortran(file) || slices.Contains([]string{".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".hip", ".S", ".s"}, path.Ext(file))
}

func isHeader(file string) bool {
	return slices.Contains([]string{".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl"}, path.Ext(file))
}

// libraryName returns "z" for libz.a, libz.la or libz.so.1, and "" for a file that is no library.
func libraryName(file string) string {
	name, isLibrary := strings.CutPrefix(path.Base(file), "lib")
	if before, version, isShared := strings.Cut(name, ".so"); isLibrary && isShared && strings.Trim(version, ".0123456789") == "" {
		return before
	} else if isLibrary && (path.Ext(name) == ".a" || path.Ext(name) == ".la") {
		return stem(name)
	}
	return ""
}

// productName is the same for make's target and for the file that libtool makes for it.
func productName(file string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path.Base(file), "lt-"), ".so")
	return strings.TrimSuffix(name, ".la")
}
