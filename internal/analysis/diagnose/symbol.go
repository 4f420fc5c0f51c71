package diagnose

import "strings"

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

// parameters returns the parameter list that follows an undefined C++ symbol, or "". A summary shows it because
// it may be all that differs from the symbol's definition.
func (e *event) parameters() string {
	name, at := e.group("subject")
	list, _, _ := strings.Cut(e.text[at+len(name):], "'")
	if name == "" || !strings.HasPrefix(list, "(") {
		return ""
	}
	return clip(list, maxSubjectBytes)
}
