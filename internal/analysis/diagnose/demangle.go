package diagnose

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Demangled returns a C++ symbol as its source names it. nvlink and the loader print only the mangled form.
func Demangled(symbol string) (name string) {
	if !strings.HasPrefix(symbol, "_Z") || len(symbol) > maxTextBytes {
		return symbol
	}
	defer func() {
		if recover() != nil { // The demangler panics on some malformed names.
			name = symbol
		}
	}()
	return demangle.Filter(symbol, demangle.MaxLength(8))
}
