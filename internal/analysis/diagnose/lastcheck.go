package diagnose

import (
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var (
	versionTest    = lazyPattern(`(?i)\bversion\b|>=? ?\d|at least \d|\d or (?:newer|later|greater|higher)|(?:new|recent) enough`)
	searchTest     = lazyPattern(`^checking (?:for (.*)|(\S+) (?:presence|usability))$|^-- (?:Could NOT find ([^\s:]+)|Looking for (\S+) - not found)`)
	flagTest       = lazyPattern(`(?i)(?:accepts?|supports?|understands?|recogni[sz]es|handles|works with|enable|flags?|option|^checking (?:for|whether|if)) ["']?(-[a-km-z-][\w=+,.-]*\w)`)
	compilerTest   = lazyPattern(`(?i)(?:compiler|\b(?:cc|gcc|mpi[cf]\w+)) (?:\S+ )?(?:works|is working|can (?:compile|link|create))(?: ?\.\.\.|.{0,12}(?:program|executable))|^checking size of .* 0$`)
	blamesCompiler = lazyPattern(`(?i)compiler|\bgcc\b|linker`)
	// givesUp matches a message that says that configure cannot go on, but not what is missing.
	givesUp = lazyPattern(`(?i)config\.log|giving up|abort|unusable|can ?not (?:be built|build|continue|proceed)`)
)

// noteCMakeCheck keeps the last status line of CMake if that says that a search failed.
func (s *scanner) noteCMakeCheck(text string) {
	if !strings.HasPrefix(text, "-- ") {
		return
	}
	s.check = ""
	if strings.HasPrefix(text, "-- Could NOT find ") || strings.HasSuffix(text, " - not found") {
		s.check = text
	}
}

// isFailedCheck reports whether the result of a test of configure is a failure.
func isFailedCheck(check, result string) bool {
	return result == "no" || result == "failed" || result == "unsupported" || result == "none" && strings.HasPrefix(check, "checking for ") ||
		hasAnyPrefix(result, "not found", "(cached) no", "no (", "missing") || result == "0" && strings.HasPrefix(check, "checking size of ")
}

// describeCheck adds the last test that configure ran before it gave up, which may say more than its error does.
func describeCheck(f *kilnv1.Finding, c *cause) {
	check, failure := c.check, c.failure
	test, _, _ := strings.Cut(check, "... ")
	var sought string
	if m := searchTest().FindStringSubmatch(test); m != nil {
		sought = strings.Join(m[1:], "")
	}
	isOpen := f.Kind == finding.Unknown && (failure.isTerse() || mentions(failure.message, sought) || givesUp().MatchString(failure.message))
	// A condition fails to parse where the variables of a package are empty.
	isOpen = isOpen || f.Kind == finding.MakefileSyntax && sought != "" && strings.Contains(failure.message, " given arguments:")
	// "X 2.1 or newer is required" is said also where there is no X at all.
	isAbsent := f.Kind == finding.DependencyVersion && failure.role == roleVague && mentions(failure.message, sought)
	isGuess := failure.role == roleVague && f.Kind == failure.rule.kind
	flag := flagTest().FindStringSubmatch(test)
	switch asksVersion := versionTest().MatchString(test) && (test[0] != '-' || strings.Contains(test, "unsuitable")); {
	case isGuess && flag != nil && (isOpen || mentions(failure.message, flag[1][2:]) || blamesCompiler().MatchString(failure.message)):
		f.Kind, f.Subject = finding.CompilerFlagUnsupported, flag[1]
		f.Summary = "The compiler does not take the option " + flag[1] + ": " + clip(failure.sentence(), maxTextBytes) + "."
		f.Remedy = "Use a compiler, version and architecture that has " + flag[1] + ", or turn off the feature that needs it."
		c.namesConfigLog = false
	case isGuess && compilerTest().MatchString(check) && (f.Kind == finding.Unknown || strings.Contains(failure.message, "size")):
		f.Kind, f.Subject = finding.CompilerUnusable, subjectUnnamedCompiler
		f.Summary = "The compiler cannot build and run a test program: " + clip(failure.sentence(), maxTextBytes) + "."
		f.Remedy = "See in config.log why the last test failed; check the compiler's flags, and that its run-time libraries are on LD_LIBRARY_PATH."
		c.namesConfigLog = true
	case isOpen && asksVersion:
		f.Kind, f.Subject = finding.DependencyVersion, strings.TrimPrefix(test, "checking ")
		f.Remedy = "Install or load a version that passes this test, and put it first; config.log has the test that failed."
		c.namesConfigLog = true
	case (isOpen || isAbsent) && sought != "" && !asksVersion:
		f.Kind, f.Subject = finding.DependencyMissing, sought
		f.Summary = "A dependency was not found: " + clip(failure.sentence(), maxTextBytes) + "."
		f.Remedy = "Install what provides " + sought + ", or tell configure where it is; config.log has the test that failed."
		c.namesConfigLog = true
	case test[0] == '-' && f.Kind != finding.Unknown && !mentions(failure.message, sought):
		return // CMake's search was for something optional.
	}
	f.Summary += " The last test was: " + clip(strings.TrimPrefix(check, "-- "), maxTextBytes) + "."
}

// mentions reports whether a message names what a test looked for, as in "deflate in -lz".
func mentions(message, sought string) bool {
	return slices.ContainsFunc(strings.Fields(strings.ToLower(sought)), func(word string) bool {
		return len(stem(word)) > 2 && strings.Contains(strings.ToLower(message), stem(word))
	})
}
