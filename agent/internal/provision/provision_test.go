package provision

import (
	"io"
	"os/exec"
	"strings"
	"testing"
)

func TestEachLineOfProvisionMustSucceed(t *testing.T) {
	for _, c := range []struct {
		lines  []string
		passes bool
	}{
		{[]string{"cd /", "WORD=a", `test "$PWD $WORD $#" = "/ a 0"`}, true},
		{[]string{"true", "exit 0"}, true},
		{[]string{"false || true", "if false; then false; fi"}, true},
		{[]string{"false && true", "true"}, false},
		{[]string{"false\ntrue"}, false},
		{[]string{"exit 0", "true"}, false},
	} {
		for _, shell := range []string{"sh", "bash"} {
			said, err := exec.CommandContext(t.Context(), shell, append([]string{"-c", provisionScript, "provision"}, c.lines...)...).CombinedOutput()
			if (err == nil) != c.passes {
				t.Errorf("%s, %q: got %v, %s", shell, c.lines, err, said)
			}
		}
	}
}

func TestAFailureOfTheNetworkIsToldFromOthers(t *testing.T) {
	for output, want := range map[string]bool{
		"E: Failed to fetch http://deb.example/dists/x/InRelease  503  Service Unavailable": true,
		"  Temporary failure resolving 'deb.example'":                                       true,
		"curl: (6) Could not resolve host: files.example":                                   true,
		"curl: (22) The requested URL returned error: 502":                                  true,
		"curl: (22) The requested URL returned error: 404":                                  false,
		"E: Unable to locate package sl":                                                    false,
		"Connection refused, retrying\n" + strings.Repeat("compiling\n", 1000) + "Error 1":  false,
	} {
		step := &Step{Name: "provision"}
		_, _ = io.WriteString(&step.output, output)
		if got := step.FailedOnNetwork(1); got != want {
			t.Errorf("%.80q: got %v", output, got)
		}
	}
}
