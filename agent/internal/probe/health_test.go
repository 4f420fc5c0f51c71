package probe

import (
	"testing"
	"time"
)

func TestSickness(t *testing.T) {
	t.Setenv("KILN_TOKEN", "secret")
	for command, want := range map[string]string{
		"echo fine": "",
		`seq 100000; printf 'link \377 down\r\n\n' >&2; exit 1`: "link ? down",
		"printenv KILN_TOKEN": "its health command failed without a word (exit status 1)",
	} {
		if got := CheckHealth(t.Context(), command, time.Minute); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
	if got, want := CheckHealth(t.Context(), "sleep 600; true", time.Millisecond), "its health command did not end within 1ms"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
