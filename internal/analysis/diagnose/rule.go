package diagnose

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/diagnose/sieve"
	"github.com/kiln/kiln/internal/analysis/finding"
)

// role says what a matched line means for the outcome of the build. A driver, below, is a tool that runs others, such as make.
type role string

const (
	roleError   role = "error"   // A tool failed. That is harmless if the build goes on.
	roleFatal   role = "fatal"   // The build fails, for this reason.
	roleVague   role = "vague"   // The build fails, and a hint just before may say better why.
	roleHint    role = "hint"    // Often harmless: counts only where a failure has no other cause.
	roleStop    role = "stop"    // A driver gives up, for a reason that came before.
	roleHeading role = "heading" // A driver gives up, for a reason that follows.
	roleIgnored role = "ignored" // The command that has just failed was allowed to.
	roleResume  role = "resume"  // A stage has ended well, whatever it printed.
	roleNoise   role = "noise"   // Means nothing, though a later rule would match.
)

var (
	findingRoles = []role{roleError, roleFatal, roleVague, roleHint}
	roles        = append([]role{roleStop, roleHeading, roleIgnored, roleResume, roleNoise}, findingRoles...)
)

// origin is the parser that a message came from.
type origin string

const (
	fromAnywhere  origin = ""
	fromCompiler  origin = "compiler"  // An error with a place in a source file.
	fromConfigure origin = "configure" // A fatal error of configure, CMake or Meson.
)

// anyKind in a rule's explains stands for all kinds.
const anyKind = "any"

// These subjects stand in for a name that the message does not give. Rules spell them the same way.
const (
	// subjectListedSymbols says that the linker lists the symbols on other lines.
	subjectListedSymbols = "symbols"
	// subjectUnnamedCompiler says that the message does not tell which compiler is at fault.
	subjectUnnamedCompiler = "compiler"
)

type rule struct {
	kind     string
	role     role
	in       origin
	when     *pattern
	unless   *pattern
	explains []string
	subject  template
	summary  template
	remedy   template
	patterns []*pattern
	// namesConfigLog says that the remedy already sends the reader to autoconf's log.
	namesConfigLog bool
}

// A pattern is compiled only when a line first passes the sieve for it. Most never are, and compiling all would cost an idle
// agent megabytes.
type pattern struct {
	source   string
	groups   []string
	compiled func() *regexp.Regexp
}

func parsePattern(source string) (*pattern, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &pattern{source, tree.CapNames(), lazyPattern(source)}, nil
}

// Rules turn the messages of tools into findings. They are immutable, and safe for concurrent use.
type Rules struct {
	byOrigin map[origin]*ruleIndex
}

// ruleIndex has the patterns for the messages of one origin, in order.
type ruleIndex struct {
	patterns []*pattern
	owners   []*rule // The rule of each pattern.
	sieve    *sieve.Sieve
}

func newRules(list []*rule) *Rules {
	rules := &Rules{byOrigin: map[origin]*ruleIndex{}}
	for _, from := range []origin{fromAnywhere, fromCompiler, fromConfigure} {
		index := &ruleIndex{}
		for _, r := range list {
			if r.reads(from) {
				index.patterns = append(index.patterns, r.patterns...)
				index.owners = append(index.owners, slices.Repeat([]*rule{r}, len(r.patterns))...)
			}
		}
		sources := make([]string, len(index.patterns))
		for i, p := range index.patterns {
			sources[i] = p.source
		}
		index.sieve = sieve.New(sources)
		rules.byOrigin[from] = index
	}
	return rules
}

// match is the result of a rule that matched a text.
type match struct {
	rule    *rule
	pattern *regexp.Regexp
	text    string
	spans   []int
}

// find returns the match of the first rule that fits text, or nil. text is the message, and line the whole log line that holds
// it.
func (rs *Rules) find(text, line string, from origin) *match {
	if strings.IndexByte(text, '`') >= 0 {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\\`", "`"), "`", "'")
	}
	index := rs.byOrigin[from]
	for _, i := range index.sieve.Candidates(text) {
		r, pattern := index.owners[i], index.patterns[i].compiled()
		spans := pattern.FindStringSubmatchIndex(text)
		if spans != nil && (r.when == nil || r.when.compiled().MatchString(line)) && (r.unless == nil || !r.unless.compiled().MatchString(line)) {
			m := &match{r, pattern, text, spans}
			if r.kind == finding.UndefinedReference {
				m.completeSymbol()
			}
			return m
		}
	}
	return nil
}

// reads reports whether the rule applies to messages of an origin. A compiler's or configure's message is known to be an error,
// so general rules apply to it only if they are for errors.
func (r *rule) reads(from origin) bool {
	if r.in != fromAnywhere || from == fromAnywhere {
		return r.in == from
	}
	return r.role == roleError || r.role == roleFatal
}

func (r *rule) canExplain(kind string) bool {
	return slices.Contains(r.explains, kind) || slices.Contains(r.explains, anyKind) && kind != r.kind
}

// group returns what the first group of that name captured, and where.
func (m *match) group(name string) (text string, offset int) {
	if m.pattern == nil {
		return "", 0
	}
	for i, candidate := range m.pattern.SubexpNames() {
		if candidate == name && m.spans[2*i] >= 0 {
			return m.text[m.spans[2*i]:m.spans[2*i+1]], m.spans[2*i]
		}
	}
	return "", m.spans[0]
}

func (m *match) value(name string) string {
	text, _ := m.group(name)
	return text
}

// template is a text with {names} to fill in.
type template string

var placeholder = lazyPattern(`\{[a-z_]+\}`)

func (t template) fill(value func(name string) string) string {
	return placeholder().ReplaceAllStringFunc(string(t), func(name string) string { return value(name[1 : len(name)-1]) })
}
