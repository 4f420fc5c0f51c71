package diagnose

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// lazyPattern compiles on first use, so that commands that read no log do not pay for it.
func lazyPattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// matchIfHas runs the pattern only on a text that contains word, which is much cheaper to test.
func matchIfHas(text, word string, pattern func() *regexp.Regexp) []string {
	if !strings.Contains(text, word) {
		return nil
	}
	return pattern().FindStringSubmatch(text)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(text) >= len(prefix) && text[0] == prefix[0] && text[:len(prefix)] == prefix {
			return true
		}
	}
	return false
}

func leadingNumber(text string) (number int, ok bool) {
	for i := 0; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		if i == 9 {
			return 0, false
		}
		number, ok = 10*number+int(text[i]-'0'), true
	}
	return number, ok
}

// clip shortens a text to at most limit bytes, and makes spaces of tabs.
func clip(text string, limit int) string {
	text = strings.ReplaceAll(text, "\t", " ")
	if len(text) <= limit {
		return text
	}
	end := limit - len("...")
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}
