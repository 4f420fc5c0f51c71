package elfcheck

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/recipe"
)

type architecture struct {
	machine        elf.Machine
	copyRelocation uint32
	// inPath matches the path of a file that is kept for this architecture on purpose.
	inPath *regexp.Regexp
}

var architectures = map[string]architecture{
	"x86_64":  {elf.EM_X86_64, uint32(elf.R_X86_64_COPY), regexp.MustCompile(`(?i)(x86[-_]64|amd64|x64).*/`)},
	"ppc64le": {elf.EM_PPC64, uint32(elf.R_PPC64_COPY), regexp.MustCompile(`(?i)(ppc64|powerpc64).*/`)},
	"aarch64": {elf.EM_AARCH64, uint32(elf.R_AARCH64_COPY), regexp.MustCompile(`(?i)(aarch64|arm64|sbsa).*/`)},
}

// otherProcessors run Linux too, as opposed to GPUs and controllers.
var otherProcessors = map[elf.Machine]string{
	elf.EM_386: "i386", elf.EM_ARM: "32-bit Arm", elf.EM_PPC: "32-bit PowerPC", elf.EM_PPC64: "big-endian ppc64", elf.EM_S390: "s390",
}

// hostArch is the architecture whose system libraries this host has; none on macOS.
var hostArch = func() string {
	if arch, err := recipe.Arch(runtime.GOARCH); err == nil && runtime.GOOS == "linux" {
		return arch
	}
	return ""
}()

func (a *auditor) checkArchitectures() {
	counts := map[string]int{}
	for _, file := range a.tree.files {
		if file.isForHost() {
			counts[file.arch]++
		}
	}
	expected := a.Arch
	if expected == "" {
		expected = commonest(counts)
	}
	for _, file := range a.tree.files {
		if other := otherProcessors[file.machine]; file.arch == "" && other != "" && file.kind == elf.ET_DYN && expected != "" {
			a.problems.add(wrongArchitecture(other, expected, true), file.name, "is for "+other)
		}
		if !file.isForHost() || file.arch == expected || counts[expected] > 0 && architectures[file.arch].inPath.MatchString(file.name) {
			continue
		}
		file.hasWrongArch = true
		a.problems.add(wrongArchitecture(file.arch, expected, false), file.name, "is for "+file.arch)
	}
}

// commonest returns the architecture with the most files. The host's wins a tie.
func commonest(counts map[string]int) (most string) {
	for _, arch := range []string{hostArch, "x86_64", "aarch64", "ppc64le"} {
		if counts[arch] > counts[most] {
			most = arch
		}
	}
	return most
}

// isForHost reports whether the file is a program or a library, and not an object file, a debug file or firmware.
func (o *object) isForHost() bool {
	dirs := strings.Split(filepath.Dir(o.name), "/")
	if o.arch == "" || slices.Contains(dirs, "firmware") {
		return false
	}
	isCommand := slices.ContainsFunc(dirs, func(dir string) bool { return dir == "bin" || dir == "sbin" || dir == "libexec" || dir == "." })
	return o.isDynamic || o.isProgram && isCommand && filepath.Ext(o.name) != ".debug"
}

func wrongArchitecture(found, expected string, mayBeMultilib bool) problem {
	p := problem{
		kind: finding.WrongArchitecture, severity: finding.Error, subject: found, traits: []string{found, expected},
		predicate: fmt.Sprintf("built for %s, not %s", found, expected), verb: "is",
		remedy: fmt.Sprintf("Build it for %s: look for a prebuilt file in the source tree, objects left from another machine, or a cross compiler in CC.", expected),
	}
	if mayBeMultilib {
		p.severity = finding.Warning
	}
	return p
}
