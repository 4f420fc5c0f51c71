package recipe

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
)

// The build systems that other packages treat specially. A new one needs no constant here.
const (
	Autotools = buildsystem.Autotools
	CMake     = buildsystem.CMake
	Meson     = buildsystem.Meson
	Make      = buildsystem.Make
)

// The steps that kiln knows. Any other is a recipe's own.
const (
	StepPackages  = "packages"
	StepProvision = "provision"
	StepSetup     = "setup"
	StepAutogen   = buildsystem.StepAutogen
	StepConfigure = buildsystem.StepConfigure
	StepMake      = buildsystem.StepMake
	StepInstall   = buildsystem.StepInstall
	StepCheck     = buildsystem.StepCheck
	StepAudit     = "audit"
)

// StepRun is the one step of a run. In a job it is one of the recipe's own.
const StepRun = "run"

// StepDist makes a release's source tarball. In any other build it is one of the recipe's own.
const StepDist = "dist"

var builtinSteps = []string{StepAutogen, StepConfigure, StepMake, StepInstall, StepCheck, StepAudit}

// IsOwnStep reports whether a step is one that a recipe defined.
func IsOwnStep(name string) bool { return name != StepSetup && !slices.Contains(builtinSteps, name) }

var (
	namePattern     = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@-]*$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// CheckName refuses a name that would not be safe as a directory's, or as one word of a command.
func CheckName(name string) error {
	// The length is checked here, because {0,99} in the pattern would take milliseconds to compile at each start of kiln.
	if !namePattern.MatchString(name) || utf8.RuneCountInString(name) > 100 {
		return fmt.Errorf("%.120q is not a name; use up to 100 letters, digits and _.+@- and start with a letter or digit", name)
	}
	return nil
}

func checkVariable(name string) error {
	if !variablePattern.MatchString(name) {
		return fmt.Errorf("%q is not the name of a variable; use letters, digits and _", name)
	}
	return nil
}

// Arch returns kiln's name for an architecture, given any of its usual names.
func Arch(name string) (string, error) {
	switch strings.ToLower(name) {
	case "x86_64", "x86-64", "amd64", "x64":
		return "x86_64", nil
	case "ppc64le", "ppc64el", "powerpc64le":
		return "ppc64le", nil
	case "aarch64", "arm64":
		return "aarch64", nil
	}
	return "", fmt.Errorf("%q is not an architecture; use x86_64, ppc64le or aarch64", name)
}

// Triplet returns the name of the directory in lib/ where Debian and DOCA keep an architecture's libraries.
func Triplet(arch string) string {
	return strings.Replace(arch, "ppc64", "powerpc64", 1) + "-linux-gnu"
}

func checkSystem(name string) error {
	if !slices.Contains(buildsystem.Names(), strings.ToLower(name)) {
		return fmt.Errorf("%q is not a build system; use %s", name, joinWithOr(buildsystem.Names()))
	}
	return nil
}

// joinWithOr writes two or more words as "a, b or c".
func joinWithOr(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func checkInsideTree(name string) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q leads out of the tree; give a path relative to its top", name)
	}
	return nil
}

// CheckPrefix refuses a path at which nothing can be installed.
func CheckPrefix(prefix string) error {
	switch clean := path.Clean(prefix); {
	case !path.IsAbs(prefix):
		return fmt.Errorf("%q is not an absolute path; write one like /opt/name, with no variable in it", prefix)
	case strings.ContainsFunc(prefix, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`#$:'"\`+"`", r) }):
		return fmt.Errorf(`%q would break make; leave out spaces, quotes and #$:\`, prefix)
	case slices.Contains([]string{"kiln", "proc", "sys", "dev"}, strings.Split(clean, "/")[1]):
		return errors.New("/kiln, /proc, /sys and /dev belong to the sandbox; choose a prefix like /opt/name")
	}
	return nil
}

// HomeVariable returns the variable that holds an SDK's directory: CUDA_HOME for cuda.
func HomeVariable(sdk string) string { return asVariable(sdk) + "_HOME" }

// AddressesVariable returns the variable that holds the addresses of a target's nodes in a run.
func AddressesVariable(target string) string { return "KILN_ADDRESSES_" + asVariable(target) }

func asVariable(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
}

var bareVariable = regexp.MustCompile(`(?:^|[^$\\])\$([A-Za-z_]\w*)`)

// checkBraces refuses a $NAME without braces that was surely meant to expand: one of kiln's, an SDK's, or own, the variable being set.
func checkBraces(text, own string) error {
	for _, match := range bareVariable.FindAllStringSubmatch(text, -1) {
		if name := match[1]; name == own || strings.HasPrefix(name, "KILN_") || strings.HasSuffix(name, "_HOME") {
			return fmt.Errorf("$%s would stay as it is; write ${%[1]s}", name)
		}
	}
	return nil
}
