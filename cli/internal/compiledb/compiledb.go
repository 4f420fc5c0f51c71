// Package compiledb turns the compiler calls of a job into a compile_commands.json for the user's own checkout.
package compiledb

import (
	"cmp"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Places says where the user's machine has a job's files. The paths are absolute.
type Places struct {
	Checkout string
	// Generated has the job's generated headers, below "src" and "build". They must be there already.
	Generated string
}

type entry struct {
	Directory string   `json:"directory"`
	File      string   `json:"file"`
	Arguments []string `json:"arguments"`
}

// JSON returns the database, and how many files it covers. It leaves out the sources that the checkout does not have.
func JSON(commands *kilnv1.CompileCommands, places Places) ([]byte, int, error) {
	m, entries := mapper{places, commands.GetSourceDir(), commands.GetBuildDir()}, []entry{}
	for _, command := range commands.GetCommands() {
		if e := m.convert(command); path.IsAbs(e.File) && disk.Exists(e.File) {
			entries = append(entries, e)
		}
	}
	text, err := json.MarshalIndent(entries, "", "  ")
	return append(text, '\n'), len(entries), err
}

// mapper finds the job's paths on the user's machine.
type mapper struct {
	Places
	sourceDir, buildDir string
}

// These options take a path, joined to them or as the next argument.
var (
	searchOptions = []string{"-isystem", "-iquote", "-idirafter", "-I"}
	fileOptions   = []string{"-include", "-imacros"}
	// outputOptions would have a tool write into the checkout.
	outputOptions = []string{"-o", "-MF", "-MT", "-MQ"}
)

func (m mapper) convert(command *kilnv1.CompileCommand) entry {
	dir, source := string(command.GetDir()), string(command.GetFile())
	e := entry{Directory: m.Checkout, File: m.file(dir, source)}
	var argv []string
	for _, word := range command.GetArgv() {
		argv = append(argv, string(word))
	}
	for i := 0; i < len(argv); i++ {
		word := argv[i]
		option, value, words := splitOption(argv[i:])
		switch i += words - 1; {
		case i == 0:
			// A quoted include finds what is beside the source, and in the job that included the generated files.
			e.Arguments = append([]string{path.Base(word)}, search("-iquote", m.dirs(dir, path.Dir(source))[1:])...)
		case word == source:
			e.Arguments = append(e.Arguments, e.File)
		case slices.Contains(searchOptions, option):
			dirs := m.dirs(dir, value)
			slices.Reverse(dirs) // A config.h that a local build has left must not win.
			e.Arguments = append(e.Arguments, search(option, dirs)...)
		case slices.Contains(fileOptions, option):
			e.Arguments = append(e.Arguments, option, m.file(dir, value))
		case slices.Contains(outputOptions, option), word == "-MD", word == "-MMD", word == "-MP", strings.HasPrefix(word, "-Wp,-M"):
		default:
			e.Arguments = append(e.Arguments, strings.NewReplacer(m.sourceDir, m.Checkout, m.buildDir, m.Generated+"/build").Replace(word))
		}
	}
	return e
}

// splitOption returns the option with a path that argv begins with, and how many words that takes. For any other word, it returns no option.
func splitOption(argv []string) (option, value string, words int) {
	for _, option := range slices.Concat(searchOptions, fileOptions, outputOptions) {
		if argv[0] == option && len(argv) > 1 {
			return option, argv[1], 2
		} else if value, isJoined := strings.CutPrefix(argv[0], option); isJoined && slices.Contains(searchOptions, option) {
			return option, value, 1
		}
	}
	return "", "", 1
}

func search(option string, dirs []string) (words []string) {
	for _, dir := range dirs {
		if dir != "" {
			words = append(words, option, dir)
		}
	}
	return words
}

// dirs returns the two places of a job's directory: in the checkout or the system, and among the generated files. Either may be "".
func (m mapper) dirs(workingDir, name string) []string {
	if !path.IsAbs(name) {
		name = path.Join(workingDir, name)
	}
	own, generated := path.Clean(name), ""
	if disk.Within(own, m.sourceDir) {
		own, generated = m.Checkout+own[len(m.sourceDir):], m.Generated+"/src"+own[len(m.sourceDir):]
	} else if disk.Within(own, m.buildDir) {
		own, generated = "", m.Generated+"/build"+own[len(m.buildDir):]
	}
	if _, err := os.Lstat(generated); err != nil {
		generated = ""
	}
	return []string{own, generated}
}

// file prefers what the job has generated.
func (m mapper) file(workingDir, name string) string {
	places := m.dirs(workingDir, name)
	if found := cmp.Or(places[1], places[0]); path.IsAbs(name) || disk.Exists(found) {
		return found
	}
	return name // It is on the search path, or nowhere.
}
