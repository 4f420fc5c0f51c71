// Package e2e tests the real binary, as the scripts in testdata/script type it.
//
// Run one with: go test ./test/e2e -run TestScripts/NAME
//
// With -kiln /path/to/kiln, the tests run that binary, and not one built from this tree.
package e2e
