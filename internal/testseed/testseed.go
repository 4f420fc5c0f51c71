// Package testseed makes property tests repeatable, and still lets the user choose another seed.
package testseed

import (
	"flag"
	"testing"
)

const flagName = "rapid.seed"

// Default sets rapid's seed to 1, unless the user gave -rapid.seed. With -rapid.seed=0, rapid picks a random one.
// Call it before t.Parallel, since the flag is global.
func Default(tb testing.TB) {
	tb.Helper()
	isSet := false
	flag.Visit(func(f *flag.Flag) { isSet = isSet || f.Name == flagName })
	if isSet {
		return
	}
	if err := flag.Set(flagName, "1"); err != nil {
		tb.Fatal(err)
	}
}
