// Package autogen decides when the autogen step would give the same result in another job or on another node.
//
// The jobs of a matrix have different environments and their nodes have different packages, but little of that affects autogen.
// So only the autotools themselves count, and whatever autogen's scripts and macros name.
package autogen

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Setting is the environment in which autogen is about to run.
type Setting struct {
	// Command is the same for the same work, wherever the workspace lies.
	Command []string
	Env     map[string]string
	// Source is the tree, as the job sees it.
	Source string
	// Machine and System are the node's, or the image's.
	Machine *kilnv1.Machine
	System  rootfs.FS
}

var (
	// toolVariable matches the variables that the autotools read, or the programs that scripts usually run.
	toolVariable = regexp.MustCompile(`^(ACLOCAL|AUTO|LIBTOOL|_lt_|M4|PERL|PYTHON|CONFIG_|GIT_|LC_|LANG|(TZ|WARNINGS|SOURCE_DATE_EPOCH|POSIXLY_CORRECT)$)`)
	// plainProgram matches the programs that read no other variables, unless a script names them. pkg-config, make and compilers read many.
	plainProgram = regexp.MustCompile(`^((aclocal|auto(conf|header|m4te|make|reconf|point)|libtoolize|perl|python|m4)[-\d.]*|ld(64)?[-.].*|.*\.so[\d.]*|` +
		`(da|ba)?sh|git|[gm]?awk|sed|[ef]?grep|find|xargs|cmp|diff|patch|tar|gzip|which(\.debianutils)?|env|coreutils|` +
		`basename|cat|chmod|cp|cut|date|dirname|echo|expr|false|head|install|ln|ls|mkdir|mktemp|mv|nproc|printf|pwd|readlink|realpath|` +
		`rm|rmdir|sleep|sort|stat|tail|tee|test|touch|tr|true|uname|uniq|wc)$`)
	// placeVariables differ from node to node, but only hold locations.
	placeVariables = []string{"PATH", "HOME", "TMPDIR", "GIT_CEILING_DIRECTORIES", "KILN_SOURCE", "KILN_JOBS"}
)

// Key is the same for two settings with the same command and the same autotools.
func (s Setting) Key() blob.Digest {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", s.Command, s.variables(toolVariable.MatchString))
	s.hashAutotools(hash)
	return blob.Digest(hash.Sum(nil))
}

// Surroundings digests the variables, tools and system macros that are named by the command or by the files that it read.
// If autogen ran a program that may read any variable, all variables count.
func (s Setting) Surroundings(read iter.Seq2[string, []byte], programs []string) blob.Digest {
	scripts, macros := words{}, words{}
	scripts.add(fmt.Append(nil, s.Command))
	for name, text := range read {
		macros.add(text)
		// The shell code in these files runs later, in configure and make. Only the commands that m4 runs count here.
		if slices.Contains([]string{".ac", ".m4", ".m4sh", ".am", ".in", ".mk"}, path.Ext(name)) {
			text = commandsOfM4(text)
		}
		scripts.add(text)
	}
	hash := sha256.New()
	variables := s.variables(scripts.has)
	if slices.ContainsFunc(programs, func(program string) bool { return !plainProgram.MatchString(path.Base(program)) }) {
		fmt.Fprintf(hash, "%q", s.variables(func(string) bool { return true }))
	}
	fmt.Fprintf(hash, "%q %s", variables, probe.NamedPathsIdentity(variables, func(string) bool { return false }))
	s.hashTools(hash, scripts)
	if scripts["uname"] {
		fmt.Fprintln(hash, s.Machine.GetArch(), s.Machine.GetOs())
	}
	s.hashMacros(hash, macros)
	return blob.Digest(hash.Sum(nil))
}

// hashTools identifies the system's tools by their probed versions, since their binaries differ by architecture.
// For any other directory on the PATH, such as a module's, it hashes each program that is named.
func (s Setting) hashTools(hash io.Writer, named words) {
	for _, tool := range s.Machine.GetTools() {
		if named[tool.GetName()] {
			fmt.Fprintln(hash, tool.GetName(), tool.GetVersion())
		}
	}
	for _, dir := range filepath.SplitList(s.Env["PATH"]) {
		if inTree, isOwn := strings.CutPrefix(dir, s.Source); isOwn || !filepath.IsAbs(dir) {
			fmt.Fprintln(hash, inTree)
		} else if !slices.Contains([]string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}, dir) {
			for _, entry := range s.System.List(dir) {
				if named[entry.Name()] {
					fmt.Fprintln(hash, entry.Name(), s.programIdentity(filepath.Join(dir, entry.Name())))
				}
			}
		}
	}
}

func (s Setting) programIdentity(path string) blob.Digest {
	if text := s.readSmall(path); len(text) > 0 {
		return blob.Sum(text)
	}
	return probe.NamedPathsIdentity([]string{s.System.OnDisk(path)}, func(string) bool { return false })
}

func (s Setting) variables(wanted func(name string) bool) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if wanted(name) && !slices.Contains(placeVariables, name) {
			list = append(list, name+"="+s.Env[name])
		}
	}
	return list
}

// commandsOfM4 returns the arguments of syscmd, m4_esyscmd_s and their kin.
func commandsOfM4(text []byte) (commands []byte) {
	for {
		_, rest, found := bytes.Cut(text, []byte("syscmd"))
		if !found {
			return commands
		}
		end := 0
		for depth := 0; end < len(rest); end++ {
			switch rest[end] {
			case '(':
				depth++
			case ')':
				depth--
			}
			if depth <= 0 && (rest[end] == ')' || rest[end] == '\n') {
				break
			}
		}
		commands, text = append(append(commands, rest[:end]...), '\n'), rest[end:]
	}
}

// words is a set of the identifiers in a text, and of what could be a program's name, such as pkg-config or g++.
type words map[string]bool

func (w words) has(word string) bool { return w[word] }

func (w words) add(text []byte) {
	for _, joiners := range []string{"_", "_-+."} {
		isBreak := func(r rune) bool {
			return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(joiners, r)
		}
		for word := range bytes.FieldsFuncSeq(text, isBreak) {
			if !w[string(word)] {
				w[string(word)] = true
			}
		}
	}
}
