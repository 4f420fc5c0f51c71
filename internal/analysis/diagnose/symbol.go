package diagnose

import (
	"strings"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// holdsBrackets matches the parts of a C++ name whose brackets open neither parameters nor a template's arguments.
var holdsBrackets = lazyPattern(`^(?:operator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|\(anonymous namespace\)|decltype ?\([^()]*\)|->)`)

// parametersAt returns where the parameters of a demangled symbol start, or else where the symbol ends.
func parametersAt(symbol string) int {
	depth := 0
	for i := 0; i < len(symbol); i++ {
		switch c := symbol[i]; {
		case c == '\'' || c == '(' && depth <= 0 && !strings.HasPrefix(symbol[i:], "(anonymous "):
			return i
		case c == '<' || c == '{':
			depth++
		case c == '>' || c == '}':
			depth--
		case strings.IndexByte("od(-", c) >= 0:
			i += max(0, len(holdsBrackets().FindString(symbol[i:]))-1)
		}
	}
	return len(symbol)
}

// completeSymbol extends a subject that its pattern has ended at a parenthesis within the name, as in f<(T)0> or operator().
func (m *match) completeSymbol() {
	for i, name := range m.pattern.SubexpNames() {
		if start, end := m.spans[2*i], m.spans[2*i+1]; name == "subject" && start >= 0 && strings.HasPrefix(m.text[end:], "(") {
			m.spans[2*i+1] = max(end, start+parametersAt(m.text[start:]))
		}
	}
}

// describeParameters adds them to the symbol in the summary, since they may be all that differs from its definition.
func describeParameters(f *kilnv1.Finding, e *event) {
	name, at := e.group("subject")
	if parameters, _, _ := strings.Cut(e.text[at+len(name):], "'"); name != "" && strings.HasPrefix(parameters, "(") {
		f.Summary = strings.Replace(f.Summary, "defines "+name, "defines "+name+clip(parameters, maxSubjectBytes), 1)
	}
}
