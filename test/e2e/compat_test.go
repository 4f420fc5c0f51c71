//go:build compat

package e2e

import (
	"flag"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var previousFlag = flag.String("previous", "", "the `binary` of the last release")

// TestThePreviousRelease needs that release's binary, which `make compat` builds.
func TestThePreviousRelease(t *testing.T) {
	params := scriptParams("testdata/compat")
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("PREVIOUS", *previousFlag)
		return setUp(env)
	}
	testscript.Run(t, params)
}
