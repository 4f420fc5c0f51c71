package e2e

import (
	"fmt"
	"os"
	"testing"
)

// leaveOut skips a test that this machine cannot run, and has `make test` name it at its end. In CI the test fails instead.
func leaveOut(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("KILN_TEST_EVERYTHING") != "" {
		t.Fatalf("CI must run this test, and cannot: %s", why)
	}
	if list := os.Getenv("KILN_TEST_LEFT_OUT"); list != "" {
		if err := appendLine(list, t.Name()+": "+why); err != nil {
			t.Fatal(err)
		}
	}
	t.Skip(why)
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, line)
	return err
}
