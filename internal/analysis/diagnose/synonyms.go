package diagnose

import (
	"path"
	"regexp"
)

// synonyms translate the commonest errors of other compilers into gcc's wording, for C and for C++. Stored fingerprints were
// made from gcc's wording, so no pattern may match one of gcc's own messages.
var synonyms = []struct {
	pattern func() *regexp.Regexp
	c, cxx  string
}{
	{lazyPattern(`^(?:use of undeclared identifier '([^']+)'|identifier "([^"]+)" is undefined)`),
		"'$1$2' undeclared", "'$1$2' was not declared in this scope"},
	{lazyPattern(`^no (?:member|type|template) named '([^']+)' in namespace '([^']+)'`), "", "'$1' is not a member of '$2'"},
	{lazyPattern(`^no member named '([^']+)' in '((?:struct |union )?)([^']+)'`), "'$2$3' has no member named '$1'", "'struct $3' has no member named '$1'"},
	{lazyPattern(`^(?:implicit declaration of function '([^']+)' is invalid|(?:call to undeclared|implicitly declaring) (?:library )?function '([^']+)')`),
		"", "implicit declaration of function '$1$2'"},
}

// gccWording returns the message with which gcc would report an error.
func gccWording(message string, e *event) string {
	isC := path.Ext(e.unit) == ".c" || e.unit == "" && path.Ext(e.file) == ".h"
	for _, s := range synonyms {
		if spans := s.pattern().FindStringSubmatchIndex(message); spans != nil {
			wording := s.cxx
			if isC && s.c != "" {
				wording = s.c
			}
			return string(s.pattern().ExpandString(nil, wording, message, spans))
		}
	}
	return message
}
