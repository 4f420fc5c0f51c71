package diagnose

import "strings"

var (
	typeAlias  = lazyPattern(` [({]aka '[^']*'[)}]| \[with .*\]`)
	quotedText = lazyPattern(`'[^']*'`)
)

// withShortTypes shortens the types in a long message of a compiler, so that its own words are not cut off.
func withShortTypes(message string) string {
	const longMessage, longType = 200, 70
	if len(message) <= longMessage {
		return message
	}
	return quotedText().ReplaceAllStringFunc(typeAlias().ReplaceAllString(message, ""), func(quoted string) string {
		if len(quoted) > longType {
			quoted = withoutTemplateArguments(quoted)
		}
		if len(quoted) > longType {
			quoted = strings.ToValidUTF8(quoted[:longType], "") + "...'"
		}
		return quoted
	})
}

func withoutTemplateArguments(name string) string {
	var short strings.Builder
	depth := 0
	for _, r := range name {
		if r == '>' && depth > 0 {
			depth--
		}
		if depth == 0 {
			short.WriteRune(r)
		}
		if r == '<' {
			if depth++; depth == 1 {
				short.WriteString("...")
			}
		}
	}
	if depth > 0 { // It was an operator's.
		return name
	}
	return short.String()
}
